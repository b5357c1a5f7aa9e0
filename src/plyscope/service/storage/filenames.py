"""Creating files under client-supplied names."""

import os
from pathlib import Path
from typing import BinaryIO

from plyscope.core.errors import InputError

_MAX_FILENAME_BYTES = 240
_RESERVED_CHARACTERS = '<>:"|?*' if os.name == "nt" else ""


def sanitize_filename(client_path: str) -> str:
    """Reduce a client-supplied path to a file name that is safe to create.

    Parameters
    ----------
    client_path
        A path with either kind of separator.

    Returns
    -------
    str
        Its last component, with underscores for unprintable and reserved characters.

    Raises
    ------
    InputError
        If that name is empty, only dots, or too long.

    Examples
    --------
    >>> sanitize_filename("../scans/coupon.tif")
    'coupon.tif'
    """
    basename = client_path.replace("\\", "/").rpartition("/")[2]
    filename = "".join(
        character if character.isprintable() and character not in _RESERVED_CHARACTERS else "_"
        for character in basename
    ).strip()
    if not filename.strip(".") or len(filename.encode()) > _MAX_FILENAME_BYTES:
        hint = f"Use a name of 1 to {_MAX_FILENAME_BYTES} bytes"
        raise InputError(f"{filename[:60]!r} is not a valid file name", hint=hint)
    return filename


def create_upload_file(path: Path) -> BinaryIO:
    """Create one file of an upload.

    Parameters
    ----------
    path
        The file, with a sanitized name.

    Returns
    -------
    BinaryIO
        The file, open for writing.

    Raises
    ------
    InputError
        If the upload already has a file of that name.
    """
    try:
        return path.open("xb")
    except FileExistsError:
        raise InputError(
            "is a duplicate file name in the upload", path.name, "Send one scan at a time"
        ) from None
