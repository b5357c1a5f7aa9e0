"""Interpretation of a table as a height map, a point cloud or columns of profiles."""

import numpy as np

from plyscope.core.errors import InputError
from plyscope.tape.config import Axis, ReadConfig
from plyscope.tape.io.raw_scan import RawScan, split_height_map
from plyscope.tape.io.tabular.columns import (
    Column,
    extract_length_columns,
    select_columns_by_name,
    split_position_column,
)
from plyscope.tape.io.tabular.headers import Preamble, parse_preamble
from plyscope.tape.io.tabular.table import Table
from plyscope.tape.io.uniform_grid import convert_to_uniform_grid
from plyscope.tape.profiles import MIN_POINTS
from plyscope.tape.types import FloatArray

_NO_DATA_VALUES = (-999, -999.9, -999.99, -999.999, -9999, 9999, -99999, 99999, -999999, 999999, -32768)


def convert_table_to_scan(table: Table, config: ReadConfig, max_points: int) -> RawScan:
    """Detect the layout of a table, and extract its profiles.

    Parameters
    ----------
    table
        The table.
    config
        The axis, the selected columns and the position unit.
    max_points
        The limit on the number of points.

    Returns
    -------
    RawScan
        The heights, with the metadata from the headers and the preamble.

    Raises
    ------
    InputError
        If the layout is ambiguous, or the columns or positions are invalid.
    """
    preamble = parse_preamble(table)
    scan = _convert_gwyddion_matrix(table, preamble, config.axis)
    if scan is None:
        columns, notes = extract_length_columns(table)
        scan = _convert_point_cloud(columns, config.axis, table.source, max_points)
        scan = scan or _convert_profile_columns(columns, preamble, config, table.source, max_points)
        scan.notes += notes
    if scan.spacing is None and preamble.spacing_um:
        scan.spacing, scan.position_unit = preamble.spacing_um, "µm"
    scan.position_unit = scan.position_unit or preamble.position_unit
    scan.height_units = [unit or preamble.height_unit for unit in scan.height_units]
    scan.synthetic = preamble.synthetic
    return scan


def _convert_gwyddion_matrix(table: Table, preamble: Preamble, axis: Axis | None) -> RawScan | None:
    """Convert a matrix directly below its width, height and value unit. Return None for other layouts."""
    if not (preamble.width_um and preamble.height_um):
        return None
    if "value units" not in " ".join(table.preceding_rows[-1]).lower():
        return None
    lines, names, note = split_height_map(table.values.T, axis)
    spacing_um = (preamble.height_um if axis == "y" else preamble.width_um) / lines.shape[1]
    return RawScan(table.source, lines, [None] * len(lines), spacing_um, "µm", names, [note], areal=True)


def _convert_point_cloud(
    columns: list[Column], axis: Axis | None, source: str, max_points: int
) -> RawScan | None:
    """Convert a grid with one row of x, y and z per point. Return None for other layouts."""
    if len(columns) != 3 or not all(np.isfinite(column.values).all() for column in columns[:2]):
        return None
    x_column, y_column, z_column = columns
    x_positions, x_indices = np.unique(x_column.values, return_inverse=True)
    y_positions, y_indices = np.unique(y_column.values, return_inverse=True)
    shape, point_count = (len(x_positions), len(y_positions)), len(x_indices)
    if min(shape) < 2 or max(shape) > point_count / 2 or shape[0] * shape[1] > 1.5 * point_count:
        return None
    if len(np.unique(x_indices * shape[1] + y_indices)) < point_count:  # a grid point occurs twice
        return None
    heights = np.full(shape, np.nan)
    heights[x_indices, y_indices] = _stack_heights([z_column])[0]
    lines, names, axis_note = split_height_map(heights, axis)
    position_column, positions = (y_column, y_positions) if axis == "y" else (x_column, x_positions)
    lines, spacing, grid_notes = convert_to_uniform_grid(positions, lines, source, max_points)
    height_units = [z_column.header.unit] * len(lines)
    notes = [axis_note, *grid_notes]
    return RawScan(
        source, lines, height_units, spacing, position_column.header.unit, names, notes, areal=True
    )


def _convert_profile_columns(
    columns: list[Column], preamble: Preamble, config: ReadConfig, source: str, max_points: int
) -> RawScan:
    """Convert one column per profile, with or without a position column, or a matrix without headers."""
    has_headers = any(column.header.name or column.header.unit for column in columns)
    is_matrix = (
        not has_headers
        and len(columns) > 2
        and not (config.position_unit or preamble.position_unit)
        and (config.axis == "x" or not _is_uniform(columns[0].values))
    )
    position_column = None
    if not is_matrix:
        position_column, columns = split_position_column(columns, source)
    columns = select_columns_by_name(columns, config.column, source)
    height_units = [column.header.unit for column in columns]
    names = [column.name for column in columns]
    scan = RawScan(source, _stack_heights(columns), height_units, None, None, names)
    if position_column:
        has_position = np.isfinite(position_column.values)
        scan.heights, scan.spacing, scan.notes = convert_to_uniform_grid(
            position_column.values[has_position], scan.heights[:, has_position], source, max_points
        )
        scan.position_unit = position_column.header.unit
    elif not has_headers and len(columns) > 1:
        _orient_matrix(scan, config.axis)
    return scan


def _is_uniform(values: FloatArray) -> bool:
    """Distinguish positions from the first column of a tilted height map, which is also monotonic."""
    uniform_values, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    return len(values) >= MIN_POINTS and bool(np.abs(values - uniform_values).max() < 0.25 * abs(step))


def _stack_heights(columns: list[Column]) -> FloatArray:
    """Return shape (columns, rows), with NaN for no-data values that are far from all other heights."""
    heights = np.array([column.values for column in columns])
    for row in heights:
        if np.fmax.reduce(np.abs(row)) < 999:
            continue
        is_no_data = np.isin(row, _NO_DATA_VALUES)
        measured = row[~is_no_data & np.isfinite(row)]
        if is_no_data.any() and len(measured):
            is_no_data &= np.abs(row - measured.mean()) > 3 * np.ptp(measured)
        row[is_no_data] = np.nan
    return heights


def _orient_matrix(scan: RawScan, axis: Axis | None) -> None:
    """Transpose `scan` in place if `axis` is x, which means one profile per row of the table."""
    column_count, row_count = scan.heights.shape
    if axis is None and column_count >= row_count:
        cause = (
            f"has {row_count} rows and {column_count} columns without headers, "
            "so the direction of its profiles is ambiguous"
        )
        hint = "Specify --axis x if each row is a profile, or --axis y if each column is"
        raise InputError(cause, scan.source, hint)
    if axis == "x":
        scan.heights, scan.names = scan.heights.T, [f"row {index + 1}" for index in range(row_count)]
        scan.height_units = scan.height_units[:1] * row_count
