"""Robust estimates of one material's intensity, from samples that contain other materials too."""

import numpy as np
from scipy import ndimage

from plyscope.ct.types import Array

_BIN_COUNT = 256


def find_material_peak(values: Array, min_height: float = 0.3) -> tuple[float, float]:
    """Find the brightest large peak in the histogram of intensities.

    Parameters
    ----------
    values
        Intensities, (count,).
    min_height
        The height from which a peak is large, as a fraction of the highest.

    Returns
    -------
    peak
        The peak's intensity.
    half_width
        Its half-width at half maximum, or 0 if nearly all values are constant or clipped. It is measured
        on the bright flank, since partial volume and dry areas broaden the dark one.
    """
    low, high = np.quantile(values, [0.002, 0.998])
    if not low < high:
        return float(low), 0.0
    # Saturated pixels, and the zeros around a field of view, form spikes that are not material.
    unclipped = values[(values > low + 0.01 * (high - low)) & (values < high - 0.01 * (high - low))]
    if len(unclipped) < 0.05 * len(values):
        return float(high), 0.0
    for _ in range(2):  # the second pass narrows the range, so that distant outliers cost no resolution
        counts, bin_edges = np.histogram(unclipped, _BIN_COUNT, (low, high))
        density = ndimage.gaussian_filter1d(counts.astype(float), 3, mode="constant")
        is_peak = (density == ndimage.maximum_filter1d(density, 15)) & (density > min_height * density.max())
        peak_index, bin_width = np.flatnonzero(is_peak)[-1], (high - low) / _BIN_COUNT
        flank = np.append(density[peak_index:], 0)
        crossing = int(np.argmax(flank < flank[0] / 2))
        overshoot = (flank[0] / 2 - flank[crossing]) / max(flank[crossing - 1] - flank[crossing], 1e-9)
        half_width = bin_width * (crossing - overshoot)
        peak = bin_edges[peak_index] + bin_width / 2
        low, high = peak - 4 * half_width, peak + 8 * half_width
    return float(peak), float(half_width)


def estimate_mode(values: Array, fraction: float) -> float:
    """Estimate the mode as the mean of the shortest interval that contains a fraction of the values.

    Parameters
    ----------
    values
        (count,), not empty.
    fraction
        From 0 to 1. With 0.5, the estimate is the shorth.

    Returns
    -------
    float
        The estimate.

    Examples
    --------
    >>> estimate_mode(np.array([0, 9, 10, 11, 50, 90]), 0.5)
    10.0
    """
    values, count = np.sort(values), max(int(fraction * len(values)), 1)
    start = (values[count - 1 :] - values[: len(values) - count + 1]).argmin()
    return float(values[start : start + count].mean(dtype=float))


def compute_trimmed_median(values: Array, reference_level: float) -> float:
    """Compute the median without the tail towards a reference level.

    The spread of the flank that faces away from `reference_level` sets the trimming limit. Without
    trimming, dark dry areas that are labelled as voids would raise the gain, and so cause more such labels.

    Parameters
    ----------
    values
        Intensities of one phase, (count,).
    reference_level
        The intensity of the surrounding material.

    Returns
    -------
    float
        The median of the remaining values.
    """
    quantiles = [0.05, 0.25] if np.median(values) < reference_level else [0.95, 0.75]
    outer, inner = np.quantile(values, quantiles, method="nearest")
    return float(np.median(values[np.abs(values - outer) <= 4.5 * abs(inner - outer)]))
