"""The exception for invalid input, helpers that raise it, and the detection of a full disk."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike

type Source = str | PathLike[str] | None

# These describe the state of the machine, not of the file that is being read.
RESOURCE_ERRNOS = (errno.ENOMEM, errno.EMFILE, errno.ENFILE)
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# SQLite, `shutil.copytree` and extensions in Rust report a full disk only as text.
_DISK_FULL_MESSAGES = (*map(os.strerror, _DISK_FULL_ERRNOS), "database or disk is full")


class InputError(ValueError):
    """Invalid input, formatted as ``source: cause. Hint.``

    The CLI exits with status 2 on this error, and the service responds with 4xx.

    Parameters
    ----------
    cause
        What is wrong, naming the parameter and its value.
    source
        The file or directory that holds the input, if any.
    hint
        How to correct the input.

    Examples
    --------
    >>> print(InputError("has no header", "trace.csv", "Export it again"))
    trace.csv: has no header. Export it again.
    """

    def __init__(self, cause: str, source: Source = None, hint: str | None = None) -> None:
        super().__init__(cause, source, hint)
        self.cause, self.source, self.hint = cause, source, hint

    def __str__(self) -> str:
        prefix = "" if self.source is None else f"{self.source}: "
        return f"{prefix}{self.cause.rstrip('.')}." + (f" {self.hint.rstrip('.')}." if self.hint else "")


def find_disk_full_cause(error: BaseException | None) -> str | None:
    """Find out whether an exception reports a full disk, an exceeded quota or a limit on the file size.

    Parameters
    ----------
    error
        The exception. The exceptions that led to it are searched too.

    Returns
    -------
    str or None
        The system's description, such as ``"No space left on device"``, or None for any other failure.
    """
    while error is not None:
        if isinstance(error, OSError) and error.errno:
            if error.errno in _DISK_FULL_ERRNOS:
                return os.strerror(error.errno)
        elif not isinstance(error, InputError):  # its text may quote the user's input
            for message in _DISK_FULL_MESSAGES:
                if message in str(error):
                    return message
        error = error.__cause__ or error.__context__
    return None


def make_unknown_name_error(kind: str, name: str, valid_names: Iterable[str]) -> InputError:
    """Build the error for a name that is not among the valid ones.

    Parameters
    ----------
    kind
        What the name identifies, such as ``"architecture"``.
    name
        The invalid name.
    valid_names
        The names to list in the hint.

    Returns
    -------
    InputError
        The error, for the caller to raise.
    """
    return InputError(f"unknown {kind} {name!r}", hint=f"Choose one of: {', '.join(valid_names)}")


@contextmanager
def wrap_read_errors(
    source: Source, description: str, hint: str | None = None, *, errors: tuple[type[Exception], ...] = ()
) -> Iterator[None]:
    """Convert the exceptions that a reader raises on an unreadable file to `InputError`.

    Any other exception propagates as an internal error, as does an `OSError` that reports a lack of
    memory or of file descriptors.

    Parameters
    ----------
    source
        The file or directory that the block reads.
    description
        The expected content, such as ``"a TIFF stack"``.
    hint
        How to correct the input.
    errors
        The exception types, besides `OSError`, that the reader raises on a damaged file.

    Raises
    ------
    InputError
        If the block raises `OSError` or one of `errors`.
    """
    read_errors: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError("no such file or directory", error.filename or source, "Check the path") from error
    except read_errors as error:
        if isinstance(error, OSError) and error.errno in RESOURCE_ERRNOS:
            raise
        raise InputError(f"cannot be read as {description} ({error})", source, hint) from error
