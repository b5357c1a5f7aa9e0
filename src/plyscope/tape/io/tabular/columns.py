"""Classification of a table's columns as positions, heights or neither."""

import re
from dataclasses import dataclass, replace

import numpy as np

from plyscope.core.errors import InputError
from plyscope.tape.io.tabular.headers import ColumnHeader, parse_column_headers
from plyscope.tape.io.tabular.table import Table
from plyscope.tape.io.uniform_grid import is_monotonic
from plyscope.tape.profiles import MAX_PROFILES, MIN_POINTS
from plyscope.tape.types import FloatArray

_POSITION_NAME_PATTERN = re.compile(
    r"(x|pos|position|lateral|distance|dist|length|weg)(\W|_|\d|$)", re.IGNORECASE
)
_HEIGHT_NAME_PATTERN = re.compile(r"(z|height|line|profile)[\s_-]*\d*$", re.IGNORECASE)
_VALIDITY_NAME_PATTERN = re.compile(r"valid|validity|is.?valid", re.IGNORECASE)
_INDEX_NAME_PATTERN = re.compile(
    r"|#|n|i|id|idx|no\.?|nr\.?|index|point|row|sample|unnamed: 0", re.IGNORECASE
)
_NON_LENGTH_NAME_PATTERN = re.compile(
    r"time|intensity|quality|force|temperature|flag|status|mask", re.IGNORECASE
)


@dataclass(frozen=True)
class Column:
    """One column of a table, with `values` of shape (rows,) and a `number` that starts at 1."""

    header: ColumnHeader
    values: FloatArray
    number: int

    @property
    def name(self) -> str:
        """The name in the header, or else one derived from the column's number."""
        return self.header.name or f"column {self.number}"


def extract_length_columns(table: Table) -> tuple[list[Column], list[str]]:
    """Select the columns of positions and heights, and apply validity columns to them.

    Parameters
    ----------
    table
        The table.

    Returns
    -------
    columns : list of Column
        The selected columns, with NaN where a validity column is 0.
    notes : list of str
        A message for the operator, if columns of other quantities were ignored.

    Raises
    ------
    InputError
        If no column can hold lengths, or a column with a unit of length has no numbers.
    """
    all_columns = _extract_numeric_columns(table)
    has_names = any(column.header.name for column in all_columns)
    columns: list[Column] = []
    ignored_names = []
    for column in all_columns:
        header = column.header
        if _VALIDITY_NAME_PATTERN.fullmatch(header.name):
            first_height_index = 1 if len(columns) > 1 else 0
            columns[first_height_index:] = [
                replace(masked, values=np.where(column.values == 0, np.nan, masked.values))
                for masked in columns[first_height_index:]
            ]
        elif header.has_non_length_unit or (
            _NON_LENGTH_NAME_PATTERN.fullmatch(column.name) and not header.unit
        ):
            ignored_names.append(column.name)
        elif len(columns) > 2 or not (has_names and _is_row_index(column)):
            columns.append(column)
    if not columns:
        raise InputError("has no column of heights", table.source, "Check the headers and their units")
    return columns, [f"Not read as heights: {', '.join(ignored_names[:10])}."] if ignored_names else []


def split_position_column(columns: list[Column], source: str) -> tuple[Column | None, list[Column]]:
    """Separate the position column from the height columns.

    It is the first column with a name such as ``x``, or else the first column if that is monotonic.

    Parameters
    ----------
    columns
        The result of `extract_length_columns`.
    source
        The input file, for error messages.

    Returns
    -------
    position_column : Column or None
        The positions, if the table has any.
    height_columns : list of Column
        The heights.

    Raises
    ------
    InputError
        If there are no heights, too few positions, or several position columns that differ.
    """
    hint = "Export both positions and heights"
    named_columns = [column for column in columns if _POSITION_NAME_PATTERN.match(column.header.name)]
    if len(columns) == 1:
        if named_columns and _is_nearly_monotonic(named_columns[0].values):
            raise InputError(f"has positions in {columns[0].name!r}, but no heights", source, hint)
        return None, columns
    if not named_columns and (
        _HEIGHT_NAME_PATTERN.match(columns[0].header.name) or not _is_nearly_monotonic(columns[0].values)
    ):
        return None, columns
    if (row_count := len(columns[0].values)) < MIN_POINTS:
        cause = f"has {row_count} rows of numbers (minimum {MIN_POINTS})"
        raise InputError(cause, source, "Use one row per point")
    position_column = named_columns[0] if named_columns else columns[0]
    for other in named_columns[1:]:
        if not np.array_equal(other.values, position_column.values, equal_nan=True):
            cause = f"has position columns that differ: {position_column.name!r} and {other.name!r}"
            raise InputError(
                cause, source, "Use one position column for all profiles, or one file per profile"
            )
    position_numbers = {column.number for column in (position_column, *named_columns)}
    height_columns = [column for column in columns if column.number not in position_numbers]
    if [column.name.lower() for column in height_columns] == ["y", "z"]:
        height_columns = height_columns[1:]
    if not height_columns or np.isfinite(position_column.values).mean() < 0.5:
        raise InputError("has no heights, or lacks more than half of its positions", source, hint)
    return position_column, height_columns


def select_columns_by_name(columns: list[Column], names: list[str], source: str) -> list[Column]:
    """Select columns by name, ignoring letter case.

    Parameters
    ----------
    columns
        The height columns.
    names
        The names to select. An empty list selects all columns.
    source
        The input file, for error messages.

    Returns
    -------
    list of Column
        The selected columns, in the table's order.

    Raises
    ------
    InputError
        If a name matches no column.
    """
    selected_names = {name.strip().casefold() for name in names}
    if unknown_names := selected_names - {column.name.casefold() for column in columns}:
        hint = f"Choose from: {', '.join(column.name for column in columns[:20])}"
        raise InputError(f"has no height column {min(unknown_names)!r}", source, hint)
    return [column for column in columns if not selected_names or column.name.casefold() in selected_names]


def _extract_numeric_columns(table: Table) -> list[Column]:
    values = table.values
    if values.shape[1] > MAX_PROFILES + 1:
        cause = f"has {values.shape[1]:,} columns (limit {MAX_PROFILES:,} profiles)"
        raise InputError(cause, table.source, "Use one column per profile")
    if not table.preceding_rows and min(values.shape) > 1 and _is_pandas_default_header(values[0]):
        values = values[1:]
    has_numbers = np.asarray(np.isfinite(values).any(axis=0))
    indices = np.flatnonzero(has_numbers).tolist()
    headers = parse_column_headers(table, len(indices))
    for header, is_numeric in zip(headers, has_numbers, strict=True):
        if header.unit and not is_numeric:
            cause = f"the column {header.name!r} has no numbers: all of its cells are missing values or text"
            raise InputError(cause, table.source, "Write the unit only in the header, or remove the column")
    return [Column(headers[index], values[:, index], index + 1) for index in indices]


def _is_pandas_default_header(row: FloatArray) -> bool:
    """Test for 0, 1, 2, ..., which pandas writes above unnamed columns, after an empty cell for its index."""
    has_index_cell = bool(np.isnan(row[0]))
    labels = row[1:] if has_index_cell else row
    return np.array_equal(labels, np.arange(len(labels))) and (len(labels) > 2 or has_index_cell)


def _is_row_index(column: Column) -> bool:
    if column.header.unit or not _INDEX_NAME_PATTERN.fullmatch(column.header.name):
        return False
    return len(column.values) > 1 and bool((np.diff(column.values) == 1).all())


def _is_nearly_monotonic(values: FloatArray) -> bool:
    """Allow a few rows out of order: they indicate an error in the positions, not a column of heights."""
    steps = np.diff(values[np.isfinite(values)])
    if len(steps) < MIN_POINTS - 1:
        return False
    return is_monotonic(np.cumsum(np.append(0, steps))) or bool(abs(np.sign(steps).mean()) > 0.95)
