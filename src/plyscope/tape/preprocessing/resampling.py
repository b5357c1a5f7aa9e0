"""Resampling of profiles to another point spacing."""

import math

import numpy as np

from plyscope.tape.types import FloatArray

_SPACING_TOLERANCE = 0.005


def is_same_spacing(spacing_um: float, other_spacing_um: float) -> bool:
    """Test whether two spacings are close enough to need no resampling.

    Parameters
    ----------
    spacing_um, other_spacing_um
        The spacings to compare.

    Returns
    -------
    bool
        Whether they differ by at most 0.5%.
    """
    return math.isclose(spacing_um, other_spacing_um, rel_tol=_SPACING_TOLERANCE)


def count_resampled_points(point_count: int, spacing_um: float, new_spacing_um: float) -> int:
    """Compute the length of a profile after `resample_profiles`.

    Parameters
    ----------
    point_count
        The length before resampling.
    spacing_um, new_spacing_um
        The spacing before and after resampling.

    Returns
    -------
    int
        The number of points.

    Examples
    --------
    >>> count_resampled_points(101, spacing_um=1, new_spacing_um=4)
    26
    """
    if is_same_spacing(spacing_um, new_spacing_um):
        return point_count
    return math.floor((point_count - 1) * spacing_um / new_spacing_um + 1e-6) + 1


def resample_profiles(heights: FloatArray, spacing_um: float, new_spacing_um: float) -> FloatArray:
    """Sample a cubic spline through each profile at a new spacing.

    This approximates what the same instrument would record at that spacing, since its resolution is set
    by its optics or tip. Averaging or linear interpolation would attenuate the peaks that determine the
    contact, and the fine texture that distinguishes tapes.

    Parameters
    ----------
    heights
        Shape (profiles, points).
    spacing_um, new_spacing_um
        The spacing before and after resampling.

    Returns
    -------
    ndarray
        Shape (profiles, new points). If the spacings are the same, `heights` itself.
    """
    if is_same_spacing(spacing_um, new_spacing_um):
        return heights
    from scipy.interpolate import make_interp_spline

    point_count = heights.shape[1]
    new_point_count = count_resampled_points(point_count, spacing_um, new_spacing_um)
    spline = make_interp_spline(np.arange(point_count), heights, axis=1)
    return np.asarray(spline(np.arange(new_point_count) * (new_spacing_um / spacing_um)))
