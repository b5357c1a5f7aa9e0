"""Detection of the numeric table among the rows of a text file or a worksheet."""

import math
from array import array
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from plyscope.core.errors import InputError
from plyscope.tape.io.tabular.cells import DecimalMark, parse_row
from plyscope.tape.profiles import MIN_POINTS, check_point_count
from plyscope.tape.types import FloatArray

# A line number, from 1, and the text of that line's cells.
type Row = tuple[int, list[str]]
# A line number, and the values of consecutive lines from it. It follows at least MIN_POINTS numeric rows.
type NumericBlock = tuple[int, FloatArray]

MAX_ROWS = 5_000_000
_MAX_TEXT_ROWS = 10_000
_MAX_PRECEDING_ROWS = 200
_NO_DATA_THRESHOLD = 1e30


@dataclass(frozen=True)
class Table:
    """A table of numbers, and the rows that precede it.

    Attributes
    ----------
    source
        The input file.
    preceding_rows
        The cells of the non-empty rows above the numbers: the preamble and the header.
    values
        Shape (rows, columns), with NaN for missing values and text.
    first_line_number
        The line number of the first row of `values`.
    """

    source: str
    preceding_rows: list[list[str]]
    values: FloatArray
    first_line_number: int


@dataclass
class _Segment:
    """Consecutive rows that hold numbers, and have text in the same columns."""

    text_columns: tuple[int, ...]
    preceding_rows: list[Row]
    line_numbers: "array[int]" = field(default_factory=lambda: array("q"))
    row_widths: "array[int]" = field(default_factory=lambda: array("q"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    terminating_row: Row | None = None

    def append_row(self, line_number: int, values: list[float]) -> None:
        self.line_numbers.append(line_number)
        self.row_widths.append(len(values))
        self.values.extend(values)

    def append_block(self, line_number: int, block: FloatArray) -> None:
        line_numbers = np.arange(line_number, line_number + len(block), dtype=np.int64)
        self.line_numbers.frombytes(line_numbers.tobytes())
        self.row_widths.frombytes(np.full(len(block), block.shape[1], np.int64).tobytes())
        self.values.frombytes(block.tobytes())


def find_table(
    rows: Iterable[Row | NumericBlock],
    source: str,
    max_points: int,
    decimal_mark: DecimalMark = ".",
    allow_ragged_rows: bool = True,
) -> Table | None:
    """Find the longest sequence of numeric rows.

    Parameters
    ----------
    rows
        All rows of the file or sheet, in order.
    source
        The input file.
    max_points
        The limit on the number of points.
    decimal_mark
        The decimal mark of the numbers.
    allow_ragged_rows
        Whether to pad short rows with NaN. Pass False for whitespace-delimited text, where the column of
        an omitted value is ambiguous; a table of up to two columns is padded regardless.

    Returns
    -------
    Table or None
        The table, or None if there are too few numbers.

    Raises
    ------
    InputError
        If text interrupts the table, a row has an ambiguous length, or the input is too large.
    """
    segments = _split_into_segments(rows, source, max_points, decimal_mark)
    longest = max(segments, key=lambda item: (len(item.line_numbers), not item.text_columns), default=None)
    if longest is None or len(longest.values) < MIN_POINTS:
        return None
    if len(longest.line_numbers) < 2 and longest.text_columns:
        return None
    _check_uninterrupted(longest, segments, source, decimal_mark)
    return _build_table(longest, source, max_points, allow_ragged_rows)


def _split_into_segments(
    rows: Iterable[Row | NumericBlock], source: str, max_points: int, decimal_mark: DecimalMark
) -> list[_Segment]:
    segments: list[_Segment] = []
    preceding_rows: deque[Row] = deque(maxlen=_MAX_PRECEDING_ROWS)
    segment: _Segment | None = None
    cell_count = text_row_count = 0
    for line_number, cells in rows:
        cell_count += len(cells) if isinstance(cells, list) else cells.size
        check_point_count(cell_count // 2, max_points, source)  # half of the cells may be positions
        if text_row_count > _MAX_TEXT_ROWS or line_number > MAX_ROWS + 1:
            cause = f"has more than {MAX_ROWS:,} rows, or more than {_MAX_TEXT_ROWS:,} outside a table"
            raise InputError(cause, source, "Export only the profiles, one per column")
        if not isinstance(cells, list):
            segments[-1].append_block(line_number, cells)
            continue
        if not any(map(str.strip, cells)):
            continue
        values, text_columns = parse_row(cells, decimal_mark)
        if segment and text_columns != segment.text_columns:
            if cells[0].lstrip().startswith("#"):
                text_row_count += 1
                preceding_rows.append((line_number, cells))
                continue
            segment.terminating_row = (line_number, cells)
            segment = None
        if segment is None:
            text_row_count += 1
            if not text_columns or any(map(math.isfinite, values)):
                segments.append(segment := _Segment(text_columns, list(preceding_rows)))
        if segment:
            segment.append_row(line_number, values)
        if segment is None or len(segment.line_numbers) < MIN_POINTS:
            preceding_rows.append((line_number, cells))
    return segments


def _check_uninterrupted(
    longest: _Segment, segments: list[_Segment], source: str, decimal_mark: DecimalMark
) -> None:
    """Reject a table that a typo or a repeated header splits, since neither part is the whole profile."""
    width = Counter(longest.row_widths).most_common(1)[0][0]
    matching_segments = [
        segment
        for segment in segments
        if segment.text_columns == longest.text_columns and segment.row_widths[-1] == width
    ]
    for segment, next_segment in pairwise(matching_segments):
        if segment.terminating_row is None:
            continue
        line_number, cells = segment.terminating_row
        values, text_columns = parse_row(cells, decimal_mark)
        is_typo = (
            len(cells) == width
            and next_segment.line_numbers[0] == line_number + 1
            and math.isfinite(values[0])
        )
        if not (is_typo or segment is longest or len(segment.line_numbers) >= MIN_POINTS):
            continue
        if new_text_columns := set(text_columns) - set(longest.text_columns):
            cell = cells[min(new_text_columns)].strip()[:40]
            cause = f"line {line_number}: {cell!r} is not a number, but the table continues below it"
        else:
            column_number = min(set(longest.text_columns) - set(text_columns)) + 1
            cause = f"line {line_number}: column {column_number} has text in other rows, but not in this one"
        raise InputError(cause, source, "Correct the cell, or keep one table per file")


def _build_table(segment: _Segment, source: str, max_points: int, allow_ragged_rows: bool) -> Table:
    widths = np.array(segment.row_widths)
    modal_width = int(np.bincount(widths).argmax())
    first_row = int(np.argmax(widths >= modal_width))  # skips counts and sizes written above the data
    flat_values = np.frombuffer(segment.values)[widths[:first_row].sum() :]
    widths = widths[first_row:]
    ragged_rows = np.flatnonzero(widths != modal_width)
    if len(ragged_rows) and not allow_ragged_rows and modal_width > 2:
        line_number = segment.line_numbers[first_row + ragged_rows[0]]
        cause = f"line {line_number} has {widths[ragged_rows[0]]} values (expected {modal_width})"
        raise InputError(cause, source, "Write NaN for a missing value")
    check_point_count(len(widths) * int(widths.max()) // 2, max_points, source)
    if len(ragged_rows):
        values = np.full((len(widths), widths.max()), np.nan)
        values[np.arange(widths.max()) < widths[:, None]] = flat_values
    else:
        values = flat_values.reshape(len(widths), modal_width)
    values[np.abs(values) > _NO_DATA_THRESHOLD] = np.nan
    preceding_rows = [cells for _, cells in segment.preceding_rows]
    return Table(source, preceding_rows, values, segment.line_numbers[first_row])
