"""Correction of ring artifacts.

A concentric crack or dry ply is a dark ring too. Porosity is never bright, so only a slice with several
bright rings is corrected, and only for dark rings that are narrow and about as weak as those.
"""

from collections.abc import Sequence

import numba
import numpy as np
from scipy import ndimage, signal

from plyscope.ct.artifacts.residuals import Residuals
from plyscope.ct.artifacts.ring_center import estimate_ring_center
from plyscope.ct.types import Array, Mask

_BASELINE_WIDTH_PX = 41
_MIN_RING_PIXELS, _MIN_BRIGHT_RING_PIXELS = 20, 150
_MIN_BRIGHT_RING_COUNT = 3
# The next three are fractions of the contrast.
_MAX_TREND = 0.05
_MIN_AMPLITUDE = 0.06  # the network tolerates less
_MAX_AMPLITUDE = 0.3  # dry areas and dense plies can be as strong
_MAX_DARK_TO_BRIGHT_RATIO = 2.0
_MAX_RING_WIDTH_PX = 8  # at half the amplitude
_MIN_SHARED_RADIUS_COUNT, _MIN_AIR_CORRELATION = 20, 0.5


class RingCorrection:
    """Subtracts from each slice the rings in its own radial median profile.

    Parameters
    ----------
    shape
        The (rows, columns) of a slice.
    center
        The (y, x) position of the rotation axis.
    """

    def __init__(self, shape: tuple[int, ...], center: tuple[float, float]) -> None:
        self.center = center
        y, x = np.ogrid[: shape[0], : shape[1]]
        radii = np.hypot(y - center[0], x - center[1], dtype=np.float32)
        self._bins = (radii - radii.min()).astype(np.uint16)

    def estimate_rings(self, residuals: Residuals) -> Array | None:
        """Estimate the correctable rings of one slice.

        Parameters
        ----------
        residuals
            The slice's residuals.

        Returns
        -------
        numpy.ndarray or None
            The (rows, columns) pattern as a fraction of the contrast, or None if there is no evidence of it.
        """
        rings, quartiles, counts = self._compute_profile(residuals.values, residuals.is_material)
        # The quartile ensures that a ring is bright all around, unlike a few grains at one radius.
        brightness = np.minimum(rings, quartiles) * (counts >= _MIN_BRIGHT_RING_PIXELS)
        heights = signal.find_peaks(brightness, _MIN_AMPLITUDE, distance=3, prominence=_MIN_AMPLITUDE)[1]
        if len(heights := np.sort(heights["peak_heights"])) < _MIN_BRIGHT_RING_COUNT:
            return None
        air_rings, _, air_counts = self._compute_profile(residuals.values, residuals.is_air)
        is_shared = np.minimum(counts, air_counts) >= _MIN_RING_PIXELS
        in_material, in_air = rings[is_shared], air_rings[is_shared]
        norms = np.linalg.norm(in_material) * np.linalg.norm(in_air)
        if len(in_air) >= _MIN_SHARED_RADIUS_COUNT and in_material @ in_air < _MIN_AIR_CORRELATION * norms:
            return None  # a structure that ends at the surface is real
        limit = min(_MAX_DARK_TO_BRIGHT_RATIO * heights[-_MIN_BRIGHT_RING_COUNT], _MAX_AMPLITUDE)
        for sign, max_amplitude in ((-1, limit), (1, _MAX_AMPLITUDE)):
            for (ring,) in ndimage.find_objects(ndimage.label(sign * rings > 0)[0]):
                amplitudes = np.abs(rings[ring])
                is_wide = np.count_nonzero(amplitudes > max(amplitudes.max() / 2, 0.15)) > _MAX_RING_WIDTH_PX
                if is_wide or amplitudes.max() > max_amplitude:
                    rings[ring] = 0
        return np.asarray(rings.astype(np.float32).take(self._bins))

    def _compute_profile(self, values: Array, mask: Mask) -> tuple[Array, Array, Array]:
        """Return the detrended median, the lower quartile's excess and the pixel count at each radius."""
        cumulative = _compute_binned_histograms(values, mask, self._bins).cumsum(axis=1)
        counts = cumulative[:, -1]
        rings, quartiles = np.zeros((2, len(counts)))
        if (is_measured := counts >= _MIN_RING_PIXELS).any():
            cumulative = cumulative[is_measured]
            lower, medians = (
                ((cumulative < q * cumulative[:, -1:]).sum(axis=1) - 128) / 100 for q in (0.25, 0.5)
            )
            trend = ndimage.median_filter(medians, _BASELINE_WIDTH_PX, mode="reflect")
            rings[is_measured] = medians - trend.clip(-_MAX_TREND, _MAX_TREND)
            quartiles[is_measured] = np.minimum(lower - np.median(lower), medians)
        return rings, quartiles, counts


def fit_ring_correction(probes: Sequence[Residuals]) -> RingCorrection | None:
    """Locate the rings of a scan.

    Parameters
    ----------
    probes
        The residuals of a few slices.

    Returns
    -------
    RingCorrection or None
        None if none of the slices has correctable rings.
    """
    total = np.sum(
        [probe.values.clip(-_MAX_AMPLITUDE, _MAX_AMPLITUDE) for probe in probes], axis=0
    )  # mutes voids
    correction = RingCorrection(total.shape, estimate_ring_center(total))
    return correction if any(correction.estimate_rings(probe) is not None for probe in probes) else None


@numba.njit(cache=True, nogil=True)
def _compute_binned_histograms(values: Array, mask: Mask, bins: Array) -> Array:
    """Return for each bin the histogram of the masked `values`, in 256 steps of 0.01 from -1.28."""
    histograms = np.zeros((bins.max() + 1, 256), np.int32)
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            if mask[y, x]:
                histograms[bins[y, x], int(min(max(100 * values[y, x] + 128.5, 0), 255))] += 1
    return histograms
