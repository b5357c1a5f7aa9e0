"""Form removal, and the Gaussian profile filter of ISO 16610-21."""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from plyscope.core.errors import InputError
from plyscope.tape.config import FilterConfig
from plyscope.tape.types import FloatArray

SIGMA_PER_CUTOFF = math.sqrt(math.log(2) / 2) / math.pi  # gives 50% transmission at the cut-off
MIN_POINTS_PER_CUTOFF = 5


def level_profiles(heights: FloatArray, degree: int = 1) -> FloatArray:
    """Subtract the least-squares polynomial from each profile.

    Parameters
    ----------
    heights
        Shape (profiles, points).
    degree
        1 for a line, or 2 for a parabola.

    Returns
    -------
    ndarray
        The residuals, in the shape and unit of `heights`.

    Examples
    --------
    >>> level_profiles(np.array([[0.0, 4.0, 2.0]]))
    array([[-1.,  2., -1.]])
    """
    x = np.linspace(-1, 1, heights.shape[1])
    residuals: FloatArray = heights - heights.mean(axis=1, keepdims=True)
    for basis in (x, x * x - np.mean(x * x))[:degree]:  # orthogonal, so each is projected out in turn
        coefficients = np.einsum("pn,n->p", residuals, basis) / np.einsum("n,n", basis, basis)
        residuals -= coefficients[:, None] * basis
    return residuals


def compute_points_per_cutoff(spacing_um: float, cutoff_um: float) -> float:
    """Convert a cut-off wavelength to points.

    Parameters
    ----------
    spacing_um
        The distance between points.
    cutoff_um
        The cut-off wavelength λc.

    Returns
    -------
    float
        The cut-off in points.

    Raises
    ------
    InputError
        If the cut-off spans fewer than `MIN_POINTS_PER_CUTOFF` points.
    """
    if cutoff_um < MIN_POINTS_PER_CUTOFF * spacing_um:
        cause = (
            f"a cut-off of {cutoff_um:g} µm spans fewer than {MIN_POINTS_PER_CUTOFF} points "
            f"at a spacing of {spacing_um:g} µm"
        )
        raise InputError(cause, hint="Check the spacing and its unit, or increase --cutoff")
    return cutoff_um / spacing_um


def extract_roughness(heights: FloatArray, spacing_um: float, config: FilterConfig) -> FloatArray:
    """Subtract the Gaussian mean line from each profile.

    Away from the ends, the mean line is that of ISO 16610-21. Where the kernel extends past an end, it
    is the Gaussian-weighted linear regression of the available points. The least-squares parabola is
    subtracted first, so neither tilt nor bow causes end effects.

    Parameters
    ----------
    heights
        Shape (profiles, points), in µm.
    spacing_um
        The distance between points.
    config
        The cut-off. If ``config.filter`` is false, only a large constant offset is subtracted.

    Returns
    -------
    ndarray
        The roughness profiles, shape (profiles, points), in µm.

    Raises
    ------
    InputError
        If the cut-off is too short for the spacing.
    """
    if not config.filter:
        # An instrument's parameters refer to its mean line at zero, so a small mean must be preserved.
        mean = heights.mean(axis=1, keepdims=True)
        return heights - np.where(np.abs(mean) > 0.1 * heights.std(axis=1, keepdims=True), mean, 0)
    point_count = heights.shape[1]
    cutoff_points = compute_points_per_cutoff(spacing_um, config.cutoff)
    fft_size, kernel_spectra, coefficients = _build_regression_filter(point_count, cutoff_points)
    residuals = level_profiles(heights, degree=2)
    spectrum = fft.rfft(residuals, fft_size)
    for kernel_spectrum, coefficient in zip(kernel_spectra, coefficients, strict=True):
        residuals -= coefficient * fft.irfft(spectrum * kernel_spectrum, fft_size)[:, :point_count]
    return residuals


@lru_cache(maxsize=4)
def _build_regression_filter(
    point_count: int, cutoff_points: float
) -> tuple[int, FloatArray, tuple[FloatArray, FloatArray]]:
    """Return the FFT size, the spectra of the kernel and its first moment, and their per-point weights."""
    radius = math.ceil(min(cutoff_points, point_count - 1))
    fft_size = fft.next_fast_len(point_count + radius, real=True)
    offsets = np.arange(-radius, radius + 1)
    kernels = np.zeros((3, fft_size))
    gaussian = np.exp(-0.5 * (offsets / (SIGMA_PER_CUTOFF * cutoff_points)) ** 2)
    kernels[:, offsets] = gaussian * (offsets / radius) ** np.arange(3)[:, None]
    spectra = fft.rfft(kernels)
    m0, m1, m2 = fft.irfft(spectra * fft.rfft(np.ones(point_count), fft_size), fft_size)[:, :point_count]
    determinant = m0 * m2 - m1 * m1
    return fft_size, spectra[:2], (m2 / determinant, -m1 / determinant)
