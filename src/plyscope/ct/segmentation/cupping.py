"""Correction of cupping: beam hardening makes the same material darker towards the center of each slice."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plyscope.ct.imaging.filters import smooth_image
from plyscope.ct.imaging.histogram import estimate_mode
from plyscope.ct.imaging.tiling import split_into_windows
from plyscope.ct.intensity.statistics import IntensityReference
from plyscope.ct.segmentation.intensity_calibration import estimate_specimen_peak
from plyscope.ct.segmentation.sampling import SampleWindow
from plyscope.ct.types import Array

_BLOCK_SIZE_PX = 48
_MIN_BLOCK_COUNT = 24
_FIT_ITERATIONS = 10
# This multiple of the training patches' nonuniformity is left uncorrected, since the network tolerates it.
_TOLERATED_NONUNIFORMITY_RATIO = 1.25
# The next two are fractions of the contrast. A larger amplitude could be a dry zone with a gradual boundary,
# which must not be hidden. With a larger median residual, the levels do not follow a smooth surface.
_MAX_AMPLITUDE = 0.3
_MAX_RESIDUAL = 0.04


@dataclass(frozen=True)
class CuppingCorrection:
    """A multiplicative correction of the attenuation, which is the intensity above that of air.

    Attributes
    ----------
    air_intensity
        The estimated intensity of zero attenuation.
    gain
        The (rows, columns) factor for each pixel of a slice.
    """

    air_intensity: float
    gain: Array

    def __call__(self, image: Array, window: tuple[slice, ...] = ()) -> Array:
        """Correct a (rows, columns) slice, or the part of a slice at `window`."""
        attenuation = np.subtract(image, self.air_intensity, dtype=np.result_type(image, np.float32))
        return np.asarray(attenuation * self.gain[window] + self.air_intensity)


def fit_cupping_correction(
    windows: Sequence[SampleWindow], shape: tuple[int, ...], reference: IntensityReference
) -> CuppingCorrection | None:
    """Fit a quadratic surface to the local intensity modes, and derive a correction from it.

    Parameters
    ----------
    windows
        Sample windows from the scan.
    shape
        The (rows, columns) of a slice.
    reference
        The intensity statistics of the training data.

    Returns
    -------
    CuppingCorrection or None
        None if the sample is too small, the nonuniformity needs no correction, or it is not cupping.
    """
    blocks = [block for window in windows for block in _measure_blocks(window)]
    if len(blocks) < _MIN_BLOCK_COUNT or not reference.peak_width:
        return None
    y, x, levels = np.transpose(blocks)
    design_matrix = np.column_stack(_compute_quadratic_terms(y, x, shape))
    residuals = levels - np.median(levels)
    for _ in range(_FIT_ITERATIONS):
        is_inlier = np.abs(residuals) <= 4 * np.median(np.abs(residuals))  # outliers are of another phase
        coefficients = np.linalg.lstsq(design_matrix[is_inlier], levels[is_inlier], rcond=1e-3)[0]
        residuals = levels - design_matrix @ coefficients
    low, median, high = np.quantile(design_matrix @ coefficients, [0.03, 0.5, 0.97])
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    terms = _compute_quadratic_terms(rows, columns, shape)
    surface = sum(coefficient * term for coefficient, term in zip(coefficients, terms, strict=True))
    # Clipping bounds the extrapolation far from the sampled blocks.
    surface = (np.clip(surface, 1.5 * low - high / 2, 1.5 * high - low / 2) - median).astype(np.float32)
    masks = [window.mask for window in windows]
    peak, width = estimate_specimen_peak([window.image - surface[window.index] for window in windows], masks)
    amplitude, contrast = high - low, width / reference.peak_width
    tolerated_amplitude = _TOLERATED_NONUNIFORMITY_RATIO * reference.statistics.nonuniformity * contrast
    if not tolerated_amplitude < amplitude <= _MAX_AMPLITUDE * contrast:
        return None
    if np.median(np.abs(residuals)) > _MAX_RESIDUAL * contrast:
        return None
    # Removing cupping narrows the material's peak. A surface that is fitted across a dry zone widens it.
    if width > estimate_specimen_peak([window.image for window in windows], masks)[1]:
        return None
    strength = np.float32((1 - tolerated_amplitude / amplitude) / contrast)
    return CuppingCorrection(peak - contrast, 1 / (1 + strength * surface))


def _compute_quadratic_terms(y: Array, x: Array, shape: tuple[int, ...]) -> list[Array]:
    y, x = 2 * y / shape[0] - 1, 2 * x / shape[1] - 1
    return [np.ones_like(y), y, x, y * y, y * x, x * x]


def _measure_blocks(window: SampleWindow) -> list[tuple[float, float, float]]:
    """Return the center's y and x and the intensity mode of each block that is mostly specimen."""
    smoothed, blocks = smooth_image(window.image), []
    row_count, column_count = smoothed.shape
    for rows, columns in split_into_windows(slice(0, row_count), slice(0, column_count), _BLOCK_SIZE_PX):
        mask = window.mask[rows, columns]
        if mask.mean() > 0.7 and mask.size > 100:
            y, x = (
                window_range.start + (block_range.start + block_range.stop) / 2
                for window_range, block_range in zip(window.index, (rows, columns), strict=True)
            )
            blocks.append((y, x, estimate_mode(smoothed[rows, columns][mask][::3], 0.25)))
    return blocks
