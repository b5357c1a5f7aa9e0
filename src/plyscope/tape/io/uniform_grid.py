"""Conversion of heights at recorded positions to a uniform grid."""

import numpy as np

from plyscope.core.errors import InputError
from plyscope.tape.profiles import check_point_count
from plyscope.tape.types import FloatArray

# Both are in multiples of the median step.
_STEP_TOLERANCE = 0.01
_MAX_INTERPOLATED_STEP = 3


def is_monotonic(positions: FloatArray) -> bool:
    """Test whether positions are non-decreasing or non-increasing, and not constant.

    Parameters
    ----------
    positions
        Shape (points,).

    Returns
    -------
    bool
        The result of the test.
    """
    steps = np.diff(positions)
    return bool(positions[0] != positions[-1] and ((steps >= 0).all() or (steps <= 0).all()))


def convert_to_uniform_grid(
    positions: FloatArray, heights: FloatArray, source: str, max_points: int
) -> tuple[FloatArray, float, list[str]]:
    """Put heights on a uniform grid of increasing positions.

    Interpolation smooths the heights, so it is used only if the positions are truly non-uniform. Positions
    that differ from a uniform grid only by rounding count as uniform, and omitted rows become NaN.

    Parameters
    ----------
    positions
        Finite values in any unit, shape (points,).
    heights
        Shape (profiles, points).
    source
        The input file, for error messages.
    max_points
        The limit on the number of points in the result.

    Returns
    -------
    heights : ndarray
        Shape (profiles, grid points).
    spacing : float
        The grid spacing, in the unit of `positions`.
    notes : list of str
        Messages for the operator on rounding or interpolation.

    Raises
    ------
    InputError
        If the positions are constant, out of order or duplicated, or the grid is too large.

    Examples
    --------
    >>> convert_to_uniform_grid(np.array([0.0, 2.0, 4.0, 8.0]), np.ones((1, 4)), "trace.csv", 100)
    (array([[ 1.,  1.,  1., nan,  1.]]), 2.0, [])
    """
    _check_order(positions, source)
    if positions[0] > positions[-1]:
        positions, heights = positions[::-1], heights[:, ::-1]
    steps = np.diff(positions)
    median_step = float(np.median(steps[steps > 0]))
    irregular_count = np.count_nonzero(np.abs(steps / median_step - 1) > _STEP_TOLERANCE)
    if irregular_count == 0:
        return heights, float(steps.mean()), []

    indices = np.arange(len(positions))
    fitted_spacing = np.polyfit(indices, positions, 1)[0]
    resolution = _estimate_decimal_resolution(positions)
    residual_range = np.ptp(positions - fitted_spacing * indices)
    if irregular_count > 3 and resolution < 10 * fitted_spacing and residual_range <= 1.05 * resolution:
        return heights, float(fitted_spacing), ["The positions are rounded, and taken as evenly spaced."]
    if (steps == 0).any():
        cause = f"the position {positions[int(np.argmin(steps))]:g} occurs twice"
        raise InputError(cause, source, "Remove duplicate rows, or export the positions with more digits")

    check_point_count(np.ptp(positions) / median_step * len(heights), max_points, source)
    multiples = np.maximum(np.rint(steps / median_step), 1)
    is_on_grid = np.abs(steps / median_step - multiples) <= _STEP_TOLERANCE
    if is_on_grid.mean() >= 0.99:
        grid_indices = np.concatenate([[0], np.cumsum(multiples)]).astype(int)
        grid_heights = np.full((len(heights), grid_indices[-1] + 1), np.nan)
        grid_heights[:, grid_indices] = heights
        return grid_heights, float(steps[is_on_grid].sum() / multiples[is_on_grid].sum()), []

    is_gap = steps > _MAX_INTERPOLATED_STEP * median_step
    grid = np.linspace(positions[0], positions[-1], round(np.ptp(positions) / steps[~is_gap].mean()) + 1)
    grid_heights = np.array([np.interp(grid, positions, row) for row in heights])
    step_indices = np.clip(np.searchsorted(positions, grid) - 1, 0, len(steps) - 1)
    grid_heights[:, is_gap[step_indices]] = np.nan
    note = "The positions are uneven; heights are interpolated to an even grid."
    return grid_heights, float(grid[1] - grid[0]), [note]


def _check_order(positions: FloatArray, source: str) -> None:
    if np.ptp(positions) == 0:
        cause = f"has the same position, {positions[0]:g}, in every row"
        raise InputError(cause, source, "Export the positions with more digits")
    if not is_monotonic(positions):
        steps = np.diff(positions)
        index = int(np.argmax(steps * np.sign(np.median(steps)) < 0))
        cause = f"the positions are out of order: {positions[index + 1]:g} follows {positions[index]:g}"
        raise InputError(cause, source, "Use one column of positions, and one column per profile")


def _estimate_decimal_resolution(positions: FloatArray) -> float:
    """Return the largest power of ten that divides all of the largest positions, or 0 if there is none."""
    largest = np.sort(np.abs(positions))[-max(len(positions) // 20, 10) :]
    for exponent in np.floor(np.log10(largest[-1])) - np.arange(12):
        multiples = largest / 10.0**exponent
        if np.abs(multiples - np.rint(multiples)).max() < 1e-3:
            return float(10.0**exponent)
    return 0.0
