"""API errors, worded for a client that sees neither the server's paths nor its command line."""

import os
import re
from pathlib import Path

from plyscope.core.errors import InputError

_FLAG_PATTERN = re.compile(r"(?<![\w-])--([a-z]+(?:-[a-z]+)*)")


class ApiError(Exception):
    """An error response with the body ``{"error": message}``.

    Parameters
    ----------
    status_code
        The HTTP status code.
    message
        The text for the client.
    """

    def __init__(self, status_code: int, message: str) -> None:
        super().__init__(message)
        self.status_code, self.message = status_code, message


def make_size_limit_error(subject: str, size: str, limit: str) -> ApiError:
    """Build the 413 error for an input that exceeds a limit.

    Parameters
    ----------
    subject
        The start of the sentence, such as ``"The request has"``.
    size, limit
        The input's size and the limit, formatted with their units.

    Returns
    -------
    ApiError
        The error, for the caller to raise.
    """
    return ApiError(413, f"{subject} {size}; the limit is {limit}. Crop or split the input.")


def make_disk_full_error() -> ApiError:
    """Build the 507 error for an upload that does not fit on the disk."""
    return ApiError(507, "The server has insufficient disk space for this upload. Free some, and retry.")


def make_internal_error() -> ApiError:
    """Build the 500 error for a failure that is not caused by the request."""
    return ApiError(500, "Internal server error. The service log has the traceback.")


def format_input_error(error: InputError, upload_directory: Path | None = None) -> str:
    """Format an input error for an HTTP client, with form field names in place of flags.

    Parameters
    ----------
    error
        The error.
    upload_directory
        Removed from paths, which leaves the file names that the client sent.

    Returns
    -------
    str
        The message, encodable as UTF-8.

    Examples
    --------
    >>> format_input_error(InputError("has no voxel size", "a.raw", "Add --voxel-size"))
    'a.raw: has no voxel size. Add voxel_size.'
    """

    def replace_flags(text: str) -> str:
        return _FLAG_PATTERN.sub(lambda match: match[1].replace("-", "_"), text)

    hint = error.hint and replace_flags(error.hint)
    message = str(InputError(replace_flags(error.cause), error.source, hint))
    if upload_directory is not None:
        message = message.replace(f"{upload_directory}{os.sep}", "")
    return message.encode(errors="replace").decode()


def format_bytes(byte_count: float) -> str:
    """Format a size in decimal megabytes or gigabytes.

    Parameters
    ----------
    byte_count
        The size in bytes.

    Returns
    -------
    str
        The size to four significant digits, with its unit.

    Examples
    --------
    >>> format_bytes(524_288_000)
    '524.3 MB'
    """
    return f"{byte_count / 1e9:,.4g} GB" if byte_count >= 1e9 else f"{byte_count / 1e6:.4g} MB"
