"""The contact automaton: a plate descends one row per step, and the cells that it displaces move sideways.

The rule is defined for one cell at a time. This implementation moves each interval of columns in contact
at once, so the cost of a step depends on the number of intervals, not on the length of the profile. The
tests compare it with a literal implementation of the rule.
"""

from itertools import pairwise

import numpy as np
from numba import njit

from plyscope.core.errors import InputError
from plyscope.tape.types import FloatArray, IntArray

MIN_CURVE_STEPS = 352
MAX_STEPS = 30_000
_MAX_HEIGHT_CELLS = 1e9


def discretize_heights(heights: FloatArray, cell_height_um: float) -> tuple[IntArray, IntArray]:
    """Convert heights to columns of cells above each profile's lowest point.

    Parameters
    ----------
    heights
        Shape (profiles, points), in µm.
    cell_height_um
        The cell height εz.

    Returns
    -------
    cell_counts : ndarray
        The number of cells in each column, shape (profiles, points).
    step_counts : ndarray
        The length of each profile's raw DIC curve, shape (profiles,).

    Raises
    ------
    InputError
        If a profile needs more than `MAX_STEPS` steps.
    """
    heights_in_cells = (heights - heights.min(axis=1, keepdims=True)) / cell_height_um
    # Rounding to 6 decimals first makes a height of exactly half a cell independent of the input's unit.
    cell_counts = np.rint(np.minimum(heights_in_cells, _MAX_HEIGHT_CELLS).round(6)).astype(np.int64)
    final_plate_height = -(-cell_counts.sum(axis=1) // cell_counts.shape[1])  # the mean, rounded up
    step_counts = cell_counts.max(axis=1) - final_plate_height + 2
    if step_counts.max() > MAX_STEPS or heights_in_cells.max() > _MAX_HEIGHT_CELLS:
        cause = (
            f"the roughness spans {heights_in_cells.max() * cell_height_um:,.0f} µm, which needs more than "
            f"{MAX_STEPS:,} steps of {cell_height_um:g} µm"
        )
        raise InputError(cause, hint="Check the height unit, remove spikes, or increase --cell-height")
    return cell_counts, step_counts


def simulate_raw_curves(heights: FloatArray, cell_height_um: float) -> list[FloatArray]:
    """Simulate the DIC curves, without smoothing or padding.

    Parameters
    ----------
    heights
        Roughness profiles, shape (profiles, points), in µm.
    cell_height_um
        The cell height εz, which is the plate travel per step.

    Returns
    -------
    list of ndarray
        For each profile, the fraction of columns in contact at each step. The last value is 1.

    Examples
    --------
    >>> simulate_raw_curves(np.array([[0.0, 0.0, 3.0, 0.0]]), cell_height_um=1.0)
    [array([0.25, 0.25, 0.75, 1.  ])]
    """
    cell_counts, step_counts = discretize_heights(heights, cell_height_um)
    end_offsets = np.cumsum(step_counts)
    return np.split(_simulate_batch(cell_counts, end_offsets), end_offsets[:-1])


def simulate_dic_curves(heights: FloatArray, cell_height_um: float) -> list[FloatArray]:
    """Simulate the DIC curves, smooth them with a five-step moving average, and pad them with 1.

    Parameters
    ----------
    heights
        Roughness profiles, shape (profiles, points), in µm.
    cell_height_um
        The cell height εz, which is the plate travel per step.

    Returns
    -------
    list of ndarray
        For each profile, a curve that has at least `MIN_CURVE_STEPS` values and ends at 1.

    Raises
    ------
    InputError
        If a profile needs more than `MAX_STEPS` steps.
    """
    cell_counts, step_counts = discretize_heights(heights, cell_height_um)
    raw_end_offsets = np.cumsum(step_counts)
    end_offsets = np.cumsum(np.maximum(step_counts + 1, MIN_CURVE_STEPS))
    curves = _smooth_batch(_simulate_batch(cell_counts, raw_end_offsets), raw_end_offsets, end_offsets)
    return [curves[start:end] for start, end in pairwise([0, *end_offsets.tolist()])]


@njit(cache=True, nogil=True)
def _simulate_batch(cell_counts: IntArray, end_offsets: IntArray) -> FloatArray:
    """Return the concatenated raw curves, each of which ends at its entry of `end_offsets`."""
    curves = np.ones(end_offsets[-1])
    for row in range(len(cell_counts)):
        start = end_offsets[row - 1] if row else 0
        _simulate_compaction(cell_counts[row], curves[start : end_offsets[row] - 1])
    return curves


@njit(cache=True, nogil=True)
def _smooth_batch(raw_curves: FloatArray, raw_end_offsets: IntArray, end_offsets: IntArray) -> FloatArray:
    """Apply a five-step moving average to concatenated curves, and pad them with 1 to `end_offsets`."""
    curves = np.ones(end_offsets[-1])
    for row in range(len(end_offsets)):
        raw_curve = raw_curves[raw_end_offsets[row - 1] if row else 0 : raw_end_offsets[row]]
        start = end_offsets[row - 1] if row else 0
        for step in range(len(raw_curve)):
            total = 0.0
            for neighbor in range(step - 2, step + 3):
                total += raw_curve[min(max(neighbor, 0), len(raw_curve) - 1)]
            curves[start + step] = total / 5
    return curves


@njit(cache=True, nogil=True, inline="always")
def _find_free_column(column: int, heights: IntArray, plate_height: int, next_columns: IntArray) -> int:
    """Follow `next_columns` from `column` to the first column or wall that is lower than the plate."""
    free_column = column
    while heights[free_column] >= plate_height:
        free_column = next_columns[free_column]
    next_columns[column] = free_column  # path compression, valid because a column never loses contact
    return free_column


@njit(cache=True, nogil=True)
def _group_columns_by_step(cell_counts: IntArray, step_count: int) -> tuple[IntArray, IntArray]:
    """Build one linked list per step, left to right, of the columns whose initial top the plate reaches."""
    right_wall, max_height = len(cell_counts) + 1, cell_counts.max()
    list_heads, list_links = np.full(step_count, right_wall), np.empty(right_wall, np.int64)
    for column in range(len(cell_counts), 0, -1):
        step = max_height - cell_counts[column - 1]
        if step < step_count:
            list_links[column], list_heads[step] = list_heads[step], column
    return list_heads, list_links


@njit(cache=True, nogil=True)
def _simulate_compaction(cell_counts: IntArray, dic: FloatArray) -> None:
    """Write one profile's raw curve to `dic`. Columns start at 1, between two walls that never touch."""
    right_wall, max_height = len(cell_counts) + 1, int(cell_counts.max())
    heights = np.full(right_wall + 1, -1)
    heights[1:right_wall] = cell_counts
    next_left, next_right = np.arange(-1, right_wall), np.arange(1, right_wall + 2)
    list_heads, list_links = _group_columns_by_step(cell_counts, len(dic))
    # Each row is the first and last column of an interval in contact.
    intervals, previous_intervals = np.empty((right_wall, 2), np.int64), np.empty((right_wall, 2), np.int64)
    interval_count = 0

    for step in range(len(dic)):
        plate_height = max_height - step
        for index in range(interval_count):
            start, end = intervals[index, 0], intervals[index, 1]
            column = start
            while column <= end:
                left = _find_free_column(start, heights, plate_height, next_left)
                right = _find_free_column(end, heights, plate_height, next_right)
                last_leftward = (
                    end if right == right_wall else 0 if left == 0 else min(end, (left + right) // 2)
                )
                target, last_column = (left, last_leftward) if column <= last_leftward else (right, end)
                moved_count = min(last_column - column + 1, plate_height - heights[target])
                heights[target] += moved_count
                column += moved_count

        # Every interval now in contact contains a previous interval, or a column that the plate just reached.
        intervals, previous_intervals = previous_intervals, intervals
        previous_count, interval_count = interval_count, 0
        index, reached_column, last_covered, contact_count = 0, list_heads[step], 0, 0
        while index < previous_count or reached_column < right_wall:
            if index < previous_count and previous_intervals[index, 0] < reached_column:
                start, end = previous_intervals[index, 0], previous_intervals[index, 1]
                index += 1
            else:
                start = end = reached_column
                reached_column = list_links[reached_column]
            if start > last_covered:
                start = _find_free_column(start, heights, plate_height, next_left) + 1
                last_covered = _find_free_column(end, heights, plate_height, next_right) - 1
                intervals[interval_count, 0], intervals[interval_count, 1] = start, last_covered
                contact_count += last_covered - start + 1
                interval_count += 1
        dic[step] = contact_count / len(cell_counts)
