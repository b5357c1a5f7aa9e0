"""Decoding of users' text files."""

import math
from pathlib import Path

import charset_normalizer

from plyscope.core.errors import wrap_read_errors

# In order of preference. Latin-1 keeps the ASCII keys and numbers of a file in any other code page.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def read_text_file(path: Path) -> str:
    """Read a text file in UTF-8, UTF-16 or Windows-1252.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    str
        The text, without a byte order mark. Line endings are unchanged.

    Raises
    ------
    InputError
        If the file cannot be read.
    """
    with wrap_read_errors(path, "text"):
        content = path.read_bytes()
    matches = charset_normalizer.from_bytes(content, threshold=math.inf, cp_isolation=_ENCODINGS)
    return str(min(matches, key=lambda match: min(map(_ENCODINGS.index, match.could_be_from_charset))))
