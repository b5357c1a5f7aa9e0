"""Terminal output: JSON and tables on stdout, and messages on stderr."""

import logging
import sys
from collections.abc import Iterable

from pydantic_core import to_json

log = logging.getLogger(__name__)


def print_json(value: object) -> None:
    """Print a value as one line of ASCII JSON.

    Parameters
    ----------
    value
        Anything that pydantic can serialize. NaN and infinities become ``null``.
    """
    print(to_json(value, inf_nan_mode="null", ensure_ascii=True).decode())


def print_table(header: Iterable[object], rows: Iterable[Iterable[object]]) -> None:
    """Print a table with left-aligned columns.

    Parameters
    ----------
    header
        The column titles.
    rows
        One cell per column in each row. Cells are converted with `str`, and sanitized.

    Examples
    --------
    >>> print_table(["phase", "particles"], [["void", 12], ["dry", 3]])
    phase  particles
    void   12
    dry    3
    """
    cells = [[sanitize_text(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_error(message: str) -> None:
    """Print an error message to stderr, after the program's name.

    Parameters
    ----------
    message
        The message, which may have several lines.
    """
    print(f"plyscope: {message}", file=sys.stderr)


def log_messages(*messages: str) -> None:
    """Log each distinct message once, sanitized. The log goes to stderr, so ``--json`` stays parseable.

    Parameters
    ----------
    *messages
        Single lines, which may contain the user's text.
    """
    for message in dict.fromkeys(messages):
        log.info("%s", sanitize_text(message))


def format_optional(value: float | None, format_spec: str = ".4g") -> str:
    """Format a number that may be undefined.

    Parameters
    ----------
    value
        The number, or None.
    format_spec
        Passed to `format`.

    Returns
    -------
    str
        The formatted number, or a dash for None.
    """
    return "–" if value is None else format(value, format_spec)


def sanitize_text(text: str) -> str:
    r"""Replace the characters that a terminal would interpret as control codes.

    Parameters
    ----------
    text
        Text from the user's files, such as a file or column name.

    Returns
    -------
    str
        The text, with ``?`` for each unprintable character.

    Examples
    --------
    >>> sanitize_text("scan\x1b[2J.tif")
    'scan?[2J.tif'
    """
    return "".join(character if character.isprintable() else "?" for character in text)
