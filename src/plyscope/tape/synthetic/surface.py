"""A stochastic model of a tape surface: round fibers that protrude from resin, bundles, waviness and form."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from plyscope.tape.types import FloatArray

POINT_COUNT = 1000
SPACING_UM = 3.0
_OVERSAMPLING_FACTOR = 4
_SPOT_SIGMA_UM = 0.8
_NOISE_SIGMA_UM = 0.05
_ADJACENT_LINE_CORRELATION = 0.99


@dataclass(frozen=True)
class SurfaceParameters:
    """The nominal surface of one class of tape.

    Attributes
    ----------
    fiber_diameter_um
        The fiber diameter.
    exposed_fraction
        The fraction of a fiber's radius that protrudes from the resin.
    bundle_width_um, bundle_rms_um, bundle_skewness
        The dominant wavelength, RMS height and skewness of the fiber bundles.
    waviness_wavelength_um, waviness_rms_um
        The dominant wavelength and RMS height of the waviness.
    """

    fiber_diameter_um: float
    exposed_fraction: float
    bundle_width_um: float
    bundle_rms_um: float
    bundle_skewness: float
    waviness_wavelength_um: float
    waviness_rms_um: float


def generate_specimen(parameters: SurfaceParameters, line_count: int, rng: np.random.Generator) -> FloatArray:
    """Generate the measured profiles of one specimen, with randomly perturbed parameters.

    The lines cross the fibers a short distance apart, so they are correlated. Specimens are independent.

    Parameters
    ----------
    parameters
        The nominal surface.
    line_count
        The number of profiles.
    rng
        The random number generator.

    Returns
    -------
    ndarray
        The heights in µm, shape (line_count, `POINT_COUNT`), at a spacing of `SPACING_UM`.
    """

    def perturb_value(value: float, log_sigma: float) -> float:
        return value * float(np.exp(log_sigma * rng.standard_normal()))

    step_um = SPACING_UM / _OVERSAMPLING_FACTOR
    x: FloatArray = step_um * np.arange(POINT_COUNT * _OVERSAMPLING_FACTOR, dtype=np.float64)
    bundle_width_um = perturb_value(parameters.bundle_width_um, 0.08)
    bundles = _generate_random_field(line_count, len(x), bundle_width_um / step_um, rng)
    bundles += (parameters.bundle_skewness + 0.08 * rng.standard_normal()) / 6 * (bundles**2 - 1)
    wavelength_um = perturb_value(parameters.waviness_wavelength_um, 0.1)
    waviness = _generate_random_field(line_count, len(x), wavelength_um / step_um, rng)
    diameter_um = perturb_value(parameters.fiber_diameter_um, 0.02)
    exposed_fraction = min(perturb_value(parameters.exposed_fraction, 0.08), 1)
    normalized_x = np.linspace(-1, 1, len(x))
    heights: FloatArray = (
        _generate_fibers(x, line_count, diameter_um, exposed_fraction, rng)
        + perturb_value(parameters.bundle_rms_um, 0.12) * bundles
        + perturb_value(parameters.waviness_rms_um, 0.2) * waviness
        + rng.normal(0, 15) * normalized_x  # tilt
        + rng.normal(0, 8) * normalized_x**2  # bow
        + _generate_defects(x, line_count, parameters.fiber_diameter_um, rng)
    )
    measured = gaussian_filter1d(heights, _SPOT_SIGMA_UM / step_um, axis=1)[:, ::_OVERSAMPLING_FACTOR]
    return np.asarray(measured + rng.normal(0, _NOISE_SIGMA_UM, measured.shape))


def _sample_correlated_noise(line_count: int, value_count: int, rng: np.random.Generator) -> FloatArray:
    """Return standard normal values of shape (line_count, value_count), an AR(1) process along axis 0."""
    values = rng.standard_normal((line_count, value_count))
    for line in range(1, line_count):
        innovation = np.sqrt(1 - _ADJACENT_LINE_CORRELATION**2) * values[line]
        values[line] = _ADJACENT_LINE_CORRELATION * values[line - 1] + innovation
    return values


def _generate_random_field(
    line_count: int, point_count: int, wavelength_points: float, rng: np.random.Generator
) -> FloatArray:
    """Return a Gaussian field of unit variance, with a broad spectral peak at `wavelength_points`."""
    fft_size = 2 * point_count  # so that a profile is not periodic
    octaves = np.log2(np.maximum(np.fft.rfftfreq(fft_size), 1e-12) * wavelength_points)
    gain = np.exp(-0.25 * (octaves / 0.7) ** 2)
    gain /= np.sqrt(np.mean(gain**2))
    noise = _sample_correlated_noise(line_count, fft_size, rng)
    return np.fft.irfft(np.fft.rfft(noise) * gain)[:, :point_count]


def _generate_fibers(
    x: FloatArray, line_count: int, diameter_um: float, exposed_fraction: float, rng: np.random.Generator
) -> FloatArray:
    """Return the heights above the resin of a row of circular cross-sections."""
    radius = diameter_um / 2
    fiber_count = int(x[-1] / diameter_um) + 4
    centers = np.cumsum(diameter_um * (1 + rng.exponential(0.3, fiber_count))) - 2 * diameter_um
    nearest_fiber = np.searchsorted((centers[1:] + centers[:-1]) / 2, x)
    center_noise = _sample_correlated_noise(line_count, fiber_count, rng)
    offsets = x - (centers + 0.15 * radius * center_noise)[:, nearest_fiber]
    height_noise = _sample_correlated_noise(line_count, fiber_count, rng)
    peak_heights = (exposed_fraction * radius * (1 + 0.3 * height_noise))[:, nearest_fiber]
    return np.asarray(np.maximum(peak_heights - radius + np.sqrt(np.maximum(radius**2 - offsets**2, 0)), 0))


def _generate_defects(
    x: FloatArray, line_count: int, diameter_um: float, rng: np.random.Generator
) -> FloatArray:
    """Return the heights of stray fibers and of gaps between tows, each spanning a few adjacent lines."""
    heights = np.zeros((line_count, len(x)))
    for sign, half_width_um in ((1, diameter_um / 2), (-1, 12.0)):
        for _ in range(rng.poisson(1.0)):
            amplitude_um = min(3 + rng.exponential(8), 35)
            line_offsets = np.arange(line_count) - rng.uniform(0, line_count)
            envelope = np.exp(-0.5 * (line_offsets / rng.uniform(1, 4)) ** 2)
            cross_section = np.sqrt(np.maximum(1 - ((x - rng.uniform(0, x[-1])) / half_width_um) ** 2, 0))
            heights += sign * amplitude_um * envelope[:, None] * cross_section
    return heights
