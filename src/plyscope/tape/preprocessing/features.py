"""Roughness features that are invariant to a circular shift and to reversal of the profile."""

import numpy as np
from scipy import fft
from scipy.special import ndtr

from plyscope.tape.parallel import map_profile_blocks
from plyscope.tape.types import FloatArray

QUANTILE_COUNT = 36
BAND_COUNT = 24
FEATURE_COUNT = 1 + QUANTILE_COUNT + BAND_COUNT
# The features that are robust to a stray fiber or a gap: the scale, four central quantiles and the bands.
TEXTURE_FEATURE_INDICES = np.array([0, 11, 15, 22, 26, *range(1 + QUANTILE_COUNT, FEATURE_COUNT)])
# The quantiles are dense in the tails, which determine the first contact.
_QUANTILE_LEVELS = np.concatenate([[0], ndtr(np.linspace(-3, 3, QUANTILE_COUNT - 2)), [1]])
_NORMAL_INTERDECILE_RANGE = 2.563  # in standard deviations
_MIN_SCALE_UM = 1e-4
_MAX_STANDARDIZED_HEIGHT = 4


def compute_invariant_features(roughness_um: FloatArray) -> FloatArray:
    """Compute the scale, height distribution and power spectrum of each window.

    The scale is a robust estimate of the standard deviation, from the interdecile range.

    Parameters
    ----------
    roughness_um
        Filtered windows, shape (windows, points).

    Returns
    -------
    ndarray
        Shape (windows, `FEATURE_COUNT`): the log of the scale in µm, the arcsinh of `QUANTILE_COUNT`
        standardized height quantiles, and the log of the standardized power in `BAND_COUNT` bands.
    """
    return np.array(map_profile_blocks(_compute_block_features, roughness_um))


def _compute_block_features(heights: FloatArray) -> FloatArray:
    point_count = heights.shape[1]
    sorted_heights = np.sort(heights, axis=1) - heights.mean(axis=1, keepdims=True)
    decile_index = round(0.1 * (point_count - 1))
    interdecile_range = sorted_heights[:, -1 - decile_index, None] - sorted_heights[:, decile_index, None]
    scale = interdecile_range / _NORMAL_INTERDECILE_RANGE + _MIN_SCALE_UM
    ranks = _QUANTILE_LEVELS * (point_count - 1)
    lower = np.minimum(ranks.astype(int), point_count - 2)
    lower_heights = sorted_heights[:, lower]
    quantiles = lower_heights + (ranks - lower) * (sorted_heights[:, lower + 1] - lower_heights)

    # Without clipping, one stray fiber would dominate the whole spectrum.
    standardized = (heights - heights.mean(axis=1, keepdims=True)) / scale
    spectrum = fft.rfft(np.clip(standardized, -_MAX_STANDARDIZED_HEIGHT, _MAX_STANDARDIZED_HEIGHT))[:, 1:]
    power = (spectrum.real**2 + spectrum.imag**2) / point_count
    # Bands widen with frequency, but less than logarithmically, so that they resolve the fiber pitch.
    edges = np.rint(np.linspace(0, 1, BAND_COUNT + 1) ** 1.5 * (power.shape[1] - 2 * BAND_COUNT)).astype(int)
    edges += 2 * np.arange(BAND_COUNT + 1)
    band_power = np.add.reduceat(power, edges[:-1], axis=1) / np.diff(edges)
    return np.hstack([np.log(scale), np.arcsinh(quantiles / scale), np.log(band_power + 1e-6)])
