"""The test of whether a porous pixel lies in a dark band that may be a streak or a ring.

Such a band is a line or a circle that is evenly dark wherever it crosses the specimen. A delamination can be
one too, but it ends at the surface, and has the intensity of air or sharp edges.
"""

import math

import numpy as np

from plyscope.ct.artifacts.flicker import VOID_DEPTH_RANGE
from plyscope.ct.artifacts.paths import find_darkest_path, locate_band, score_path
from plyscope.ct.artifacts.residuals import Residuals
from plyscope.ct.types import Array, Mask

# The least segment counts of a band that the air does not confirm. Circles fit pores by chance more often.
_MIN_LINE_SEGMENT_COUNT, _MIN_CIRCLE_SEGMENT_COUNT = 4, 6
_PROFILE_RADIUS_PX = 20
_MIN_PROFILE_SAMPLES = 12
# Depths are fractions of the contrast.
_MIN_DEPTH = 0.1  # a fainter band does not look porous
_SEGMENT_NOISE, _MAX_DEPTH_VARIATION = 0.07, 0.3  # the variation is relative to the median depth
_MIN_REAL_DEPTH = 0.3  # a fainter uniform band is never assumed to be porosity
MAX_EXCESS_DEPTH = 0.3  # a pixel that is this much darker than the band is porous without it
_MAX_REAL_AIR_RATIO = 0.2  # the depth in the air over that in the specimen
# A layer's width at 75% of its depth is at least this fraction of its width at 25%; a Gaussian has 0.46.
_MIN_LAYER_PLATEAU_RATIO, _MIN_LAYER_WIDTH_PX = 0.62, 6


def measure_streak_depth(residuals: Residuals, y: int, x: int) -> float | None:
    """Return the depth of a streak through the pixel (`y`, `x`); 0 for a real band; None for no band."""
    angles = np.linspace(0, np.pi, 2 * max(residuals.values.shape), endpoint=False)
    best = find_darkest_path(residuals.values, residuals.is_material, y, x, angles, np.zeros_like(angles))
    return None if best < 0 else _measure_artifact_depth(residuals, y, x, angles[best], 0.0)


def measure_ring_depth(residuals: Residuals, y: int, x: int, centers: Array) -> tuple[float, int]:
    """Test the darkest of several circles through a porous pixel.

    Parameters
    ----------
    residuals
        The slice's residuals.
    y, x
        The pixel.
    centers
        The (circles, 2) centers, as (y, x).

    Returns
    -------
    depth
        The depth of the ring artifact, or 0 if the circle is not one that explains the pixel.
    index
        The circle's index in `centers`.
    """
    dy, dx = y - centers[:, 0], x - centers[:, 1]
    angles, curvatures = np.arctan2(dy, dx) + np.pi / 2, 1 / np.maximum(np.hypot(dy, dx), 1)
    best = find_darkest_path(residuals.values, residuals.is_material, y, x, angles, curvatures)
    depth = None if best < 0 else _measure_artifact_depth(residuals, y, x, angles[best], curvatures[best])
    return depth or 0.0, best


def _measure_artifact_depth(
    residuals: Residuals, y: int, x: int, angle: float, curvature: float
) -> float | None:
    """Return the depth of the band along a dark path; 0 if it is real; None if no band explains the pixel."""
    depths = np.empty(sum(residuals.values.shape))
    _, segment_count = score_path(residuals.values, residuals.is_material, y, x, angle, curvature, depths)
    depths = np.sort(depths[:segment_count])
    low, median, high = (depths[int(quantile * segment_count)] for quantile in (0.15, 0.5, 0.75))
    if median < _MIN_DEPTH or high - low > _SEGMENT_NOISE + _MAX_DEPTH_VARIATION * median:
        return None  # a row of separate pores
    rows, columns = locate_band(residuals.values.shape, y, x, angle, curvature, _PROFILE_RADIUS_PX)
    profile, air_profile = (
        _compute_row_medians(residuals.values[rows, columns], mask[rows, columns] & (rows >= 0))
        for mask in (residuals.is_material, residuals.is_air)
    )
    near = slice(_PROFILE_RADIUS_PX - 3, _PROFILE_RADIUS_PX + 4)
    darkest = near.start + int(np.nan_to_num(profile[near]).argmin())
    pixel_depth = -residuals.values[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].mean()
    if not -profile[darkest] > max(pixel_depth - MAX_EXCESS_DEPTH, _MIN_DEPTH):
        return None
    is_long = segment_count >= (_MIN_CIRCLE_SEGMENT_COUNT if curvature else _MIN_LINE_SEGMENT_COUNT)
    return float(-profile[darkest]) * _is_artifact(profile, air_profile, darkest, is_long=is_long)


def _is_artifact(profile: Array, air_profile: Array, darkest: int, *, is_long: bool) -> bool:
    """Classify a band by its cross-profiles in the specimen, with the minimum at `darkest`, and in air."""
    depth, (ratio, error) = -profile[darkest], _regress_profiles(profile, air_profile)
    if ratio > max(3 * error, _MAX_REAL_AIR_RATIO / 2):
        return True
    if not is_long or np.nanmax(profile) < -0.4 * depth:
        return False  # too short to tell, or a part of a dark region
    if depth > VOID_DEPTH_RANGE[1] or np.nanmax(profile) > max(depth / 2, _MIN_DEPTH):
        return True  # darker than air, or beside a bright band
    if depth > VOID_DEPTH_RANGE[0] or (depth > _MIN_REAL_DEPTH and ratio + 2 * error < _MAX_REAL_AIR_RATIO):
        return False
    inner_width, outer_width = (_measure_width(profile, darkest, -level * depth) for level in (0.75, 0.25))
    is_layer = inner_width >= max(_MIN_LAYER_PLATEAU_RATIO * outer_width, _MIN_LAYER_WIDTH_PX)
    return bool(inner_width < _PROFILE_RADIUS_PX and not (is_layer and depth > _MIN_REAL_DEPTH))


def _compute_row_medians(values: Array, mask: Mask) -> Array:
    """Return the median of the masked `values` in each row; NaN if it has too few."""
    counts, ordered = mask.sum(axis=1), np.sort(np.where(mask, values, np.inf))
    return np.where(counts >= _MIN_PROFILE_SAMPLES, ordered[np.arange(len(counts)), counts // 2], np.nan)


def _regress_profiles(profile: Array, air_profile: Array) -> tuple[float, float]:
    """Return the slope of `air_profile` against `profile`, and its standard error."""
    is_valid = ~np.isnan(profile + air_profile)
    if is_valid.sum() < _PROFILE_RADIUS_PX:
        return 0.0, math.inf
    inside, outside = (values[is_valid] - values[is_valid].mean() for values in (profile, air_profile))
    sum_of_squares = max(float(inside @ inside), 1e-12)
    slope = float(inside @ outside) / sum_of_squares
    # Neighbouring offsets have correlated noise, which about doubles the variance.
    return slope, math.sqrt(2 * np.var(outside - slope * inside) / sum_of_squares)


def _measure_width(profile: Array, index: int, level: float) -> int:
    """Return the length of the run about `index` in which `profile` is below `level`."""
    ends = np.flatnonzero(~(np.pad(profile, 1) < level)) - 1
    return int(ends[ends > index].min() - ends[ends < index].max() - 1)
