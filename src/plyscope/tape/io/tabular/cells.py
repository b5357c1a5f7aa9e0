"""Parsing of table cells as numbers."""

import math
import re
import unicodedata
from typing import Literal

type DecimalMark = Literal[".", ","]

_MISSING_VALUE_PATTERN = re.compile(
    r"[-–*?.]*|#?n/?a|#num!|#nv|null|none|bad|missing|invalid|no ?data|-?1\.#\w+", re.IGNORECASE
)
# Numbers with thousands separators, by decimal mark.
_GROUPED_NUMBER_PATTERNS = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.'’\s]\d{3})+(,\d*)?"),
}


def parse_number(cell: str, decimal_mark: DecimalMark) -> float | None:
    """Parse one cell, which may have thousands separators or Unicode digits and signs.

    Parameters
    ----------
    cell
        The cell's text.
    decimal_mark
        The table's decimal mark.

    Returns
    -------
    float or None
        The number, NaN for a missing value, or None for any other text.

    Examples
    --------
    >>> [parse_number(cell, ",") for cell in ("1.234,5", "#N/A", "1.5")]
    [1234.5, nan, None]
    """
    if not cell:
        return math.nan
    cell = unicodedata.normalize("NFKC", cell).strip().replace("−", "-")
    if _MISSING_VALUE_PATTERN.fullmatch(cell):
        return math.nan
    if _GROUPED_NUMBER_PATTERNS[decimal_mark].fullmatch(cell):
        cell = re.sub(rf"[^-+\d{decimal_mark}]", "", cell)
    elif decimal_mark == "," and "." in cell:
        return None
    try:
        return float(cell.replace(decimal_mark, "."))
    except ValueError:
        return None


def parse_row(cells: list[str], decimal_mark: DecimalMark) -> tuple[list[float], tuple[int, ...]]:
    """Parse the cells of one row.

    Parameters
    ----------
    cells
        The text of each cell.
    decimal_mark
        The table's decimal mark.

    Returns
    -------
    values : list of float
        The numbers, with NaN for missing values and text.
    text_columns : tuple of int
        The indices of the cells that hold text.
    """
    if decimal_mark == "." or "." not in "".join(cells):  # fast path for a row of plain numbers
        normalized_cells = cells if decimal_mark == "." else [cell.replace(",", ".") for cell in cells]
        try:
            return list(map(float, normalized_cells)), ()
        except ValueError:
            pass
    numbers = [parse_number(cell, decimal_mark) for cell in cells]
    text_columns = tuple(index for index, number in enumerate(numbers) if number is None)
    return [math.nan if number is None else number for number in numbers], text_columns
