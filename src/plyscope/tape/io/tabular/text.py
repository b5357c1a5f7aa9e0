"""The reader of CSV, TSV and other text tables."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from plyscope.core.errors import InputError, wrap_read_errors
from plyscope.core.io.text import read_text_file
from plyscope.tape.config import ReadConfig
from plyscope.tape.io.tabular.dialect import Dialect, detect_dialect, split_line
from plyscope.tape.io.tabular.table import MAX_ROWS, NumericBlock, Row, Table, find_table
from plyscope.tape.profiles import MIN_POINTS
from plyscope.tape.types import FloatArray

TEXT_SUFFIXES = ("", ".csv", ".tsv", ".tab", ".txt", ".dat", ".asc", ".hfm", ".xy", ".xyz", ".prn")
_ZYGO_SIGNATURE = b"\x88\x1b\x03"
_MAX_LINE_CHARACTERS = 10_000_000
_CHUNK_LINE_COUNT = 2_000
_MAX_CHUNK_CHARACTERS = 2_000_000


def read_text_table(path: Path, config: ReadConfig, max_points: int) -> Table | None:
    """Read the numeric table of a text file.

    Parameters
    ----------
    path
        The file.
    config
        Unused; part of the signature of all table readers.
    max_points
        The limit on the number of points.

    Returns
    -------
    Table or None
        The table, or None for Zygo's binary format, which also uses the suffix ``.dat``.

    Raises
    ------
    InputError
        If the file has no table, or is ambiguous or too large.
    """
    with wrap_read_errors(path, "text"), path.open("rb") as file:
        if file.read(len(_ZYGO_SIGNATURE)) == _ZYGO_SIGNATURE:
            return None
    source = str(path)
    # With the split limited, all excess lines remain in the last item.
    lines = read_text_file(path).replace("\r\n", "\n").replace("\r", "\n").split("\n", MAX_ROWS + 1)
    if max(map(len, lines)) > _MAX_LINE_CHARACTERS:
        cause = (
            f"has more than {MAX_ROWS:,} lines, or a line of more than {_MAX_LINE_CHARACTERS:,} characters"
        )
        raise InputError(cause, source, "Crop it, or split it")
    dialect = detect_dialect(lines, source)
    rows = _iterate_rows(lines, dialect, source)
    table = find_table(
        rows, source, max_points, dialect.decimal_mark, allow_ragged_rows=dialect.delimiter is not None
    )
    if table is None:
        raise InputError("has no table of numbers", source, "Export the positions and heights as columns")
    return table


def _iterate_rows(lines: list[str], dialect: Dialect, source: str) -> Iterator[Row | NumericBlock]:
    """Yield single rows, or blocks for purely numeric chunks, which NumPy parses much faster."""
    for start in range(0, len(lines), _CHUNK_LINE_COUNT):
        chunk = lines[start : start + _CHUNK_LINE_COUNT]
        values = _parse_numeric_chunk(chunk, dialect)
        for line_number, line in enumerate(chunk if values is None else chunk[:MIN_POINTS], start + 1):
            yield line_number, split_line(line, dialect.delimiter, source)
        if values is not None:
            yield start + 1 + MIN_POINTS, values[MIN_POINTS:]


def _parse_numeric_chunk(lines: list[str], dialect: Dialect) -> FloatArray | None:
    """Return one row of values per line, or None if any line is not a full row of plain numbers."""
    if len(lines) <= MIN_POINTS or sum(map(len, lines)) > _MAX_CHUNK_CHARACTERS or not lines[0].strip():
        return None
    if dialect.decimal_mark == ",":
        if "." in (text := "\n".join(lines)) or dialect.delimiter == ",":
            return None
        lines = text.replace(",", ".").split("\n")
    try:
        values = np.loadtxt(lines, delimiter=dialect.delimiter, comments=None, ndmin=2)
    except ValueError:
        return None
    return values if len(values) == len(lines) else None
