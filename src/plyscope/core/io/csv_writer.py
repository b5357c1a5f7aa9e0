"""Writing of CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def _format_cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES):
        return f"'{value}"
    return f"{value:.10g}" if isinstance(value, float) else value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a UTF-8 table. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Parameters
    ----------
    path
        The output file.
    header
        The column names.
    rows
        The cells of each row. None is an empty cell, and a float has 10 significant digits.
    """
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(map(_format_cell, header))
        writer.writerows(map(_format_cell, row) for row in rows)


def write_csv_columns(path: Path, chunks: Iterable[Mapping[str, NDArray[Any]]]) -> None:
    """Write a long table several times as fast as `write_csv`, without escaping its cells.

    Parameters
    ----------
    path
        The output file.
    chunks
        At least one group of consecutive rows, each as arrays of shape (row_count,) by column name. They hold
        numbers, or strings that need no escaping. One chunk is in memory at a time.
    """
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        for index, columns in enumerate(chunks):
            if index == 0:
                csv.writer(file).writerow(map(_format_cell, columns))
            cell_formats = ("%.9g" if column.dtype.kind == "f" else "%s" for column in columns.values())
            row_format = ",".join(cell_formats) + "\r\n"
            rows = zip(*(column.tolist() for column in columns.values()), strict=True)
            file.writelines(row_format % row for row in rows)
