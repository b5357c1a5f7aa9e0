"""Strong reconstruction artifacts, which are added to a scan that `simulate_scan` has produced.

Each function returns a new uint8 volume. Amplitudes are fractions of the contrast between air and material.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from plyscope.ct.synthetic.noise import generate_correlated_noise
from plyscope.ct.synthetic.scanner import AIR_INTENSITY, CONTRAST, quantize_intensities
from plyscope.ct.types import Array

type Volume = NDArray[np.uint8]


def add_streaks(volume: Volume, amplitude: float, rng: np.random.Generator) -> Volume:
    """Add 1 to 8 straight streaks, of which a quarter are bright, to a random range of slices.

    Parameters
    ----------
    volume
        Shape (slices, rows, columns).
    amplitude
        The peak of the strongest possible streak.
    rng
        Draws the slices, angles, positions and widths, and whether these change from slice to slice.

    Returns
    -------
    NDArray
        The volume with streaks.
    """
    _, rows, columns = volume.shape
    y, x = np.ogrid[:rows, :columns]
    streak_count, mean_angle, angle_spread = (
        rng.integers(1, 9),
        rng.uniform(0, np.pi),
        rng.choice([0, 0.2, 3]),
    )

    def draw_pattern() -> Array:
        pattern = np.zeros((rows, columns))
        for angle in rng.normal(mean_angle, angle_spread, streak_count):
            origin_y, origin_x = rng.uniform(0.1, 0.9, 2) * (rows, columns)
            distance = (y - origin_y) * np.cos(angle) - (x - origin_x) * np.sin(angle)
            peak = rng.choice([-1, -1, -1, 1]) * rng.uniform(0.6, 1)
            streak = peak * np.exp(-((distance / rng.uniform(1.2, 5)) ** 2))
            pattern = np.where(np.abs(streak) > np.abs(pattern), streak, pattern)
        return pattern

    return _add_pattern(volume, amplitude, draw_pattern, rng)


def add_rings(volume: Volume, amplitude: float, rng: np.random.Generator) -> Volume:
    """Add concentric rings to a random range of slices: at all radii, or at 1 to 6 isolated ones.

    Parameters
    ----------
    volume
        Shape (slices, rows, columns).
    amplitude
        The peak of an isolated ring, or 2.5 standard deviations of rings at all radii.
    rng
        Draws the slices, the center (up to a quarter of the image outside it) and the radial profile, and
        whether that changes from slice to slice.

    Returns
    -------
    NDArray
        The volume with rings.
    """
    _, rows, columns = volume.shape
    y, x = np.ogrid[:rows, :columns]
    center_y, center_x = (0.5 + rng.choice([0.02, 0.3, 0.75]) * rng.uniform(-1, 1, 2)) * (rows, columns)
    radius = np.hypot(y - center_y, x - center_x)
    radii, width, is_dense = np.arange(int(radius.max()) + 2), rng.uniform(0.8, 2.5), rng.random() < 0.5

    def draw_pattern() -> Array:
        if is_dense:
            return np.asarray(
                np.interp(radius, radii, generate_correlated_noise(rng, radii.shape, [width]) / 2.5)
            )
        profile = np.zeros(len(radii))
        for ring_radius in rng.choice(radius.ravel(), rng.integers(1, 7)):
            ring = rng.choice([-1, -1, -1, 1]) * np.exp(-0.5 * ((radii - ring_radius) / width) ** 2)
            profile = np.where(np.abs(ring) > np.abs(profile), ring, profile)
        return np.asarray(np.interp(radius, radii, profile))

    return _add_pattern(volume, amplitude, draw_pattern, rng)


def add_flicker(volume: Volume, amplitude: float, rng: np.random.Generator) -> Volume:
    """Change the intensity of whole slices: by an offset, or by a gain about zero or about the air's level.

    Parameters
    ----------
    volume
        Shape (slices, rows, columns).
    amplitude
        The largest change in the material's intensity.
    rng
        Draws the kind of change, and its course: random in all slices, equal in a few, or a linear drift.

    Returns
    -------
    NDArray
        The volume with flicker.
    """
    slice_count = len(volume)
    is_affected = rng.permutation(slice_count) < max(rng.uniform(0.05, 0.4) * slice_count, 1)
    courses = [rng.uniform(-1, 1, slice_count), is_affected * 1.0, np.linspace(0, 1, slice_count)]
    shifts = rng.choice([-1, 1]) * amplitude * CONTRAST * courses[rng.choice(3, p=[0.4, 0.45, 0.15])]
    weights = [np.ones(1), volume / (AIR_INTENSITY + CONTRAST), (volume - float(AIR_INTENSITY)) / CONTRAST]
    return quantize_intensities(volume + shifts[:, None, None] * weights[rng.integers(3)])


ARTIFACT_GENERATORS = {"streaks": add_streaks, "rings": add_rings, "flicker": add_flicker}


def _add_pattern(
    volume: Volume, amplitude: float, draw_pattern: Callable[[], Array], rng: np.random.Generator
) -> Volume:
    """Add a pattern with a peak of about 1 to all slices or to a range; the same, or a new one to each."""
    count = len(volume) if rng.random() < 0.6 else int(rng.integers(1, len(volume) + 1))
    start, is_static = int(rng.integers(len(volume) - count + 1)), rng.random() < 0.7
    result, pattern = volume.copy(), draw_pattern()
    for z in range(start, start + count):
        result[z] = quantize_intensities(volume[z] + amplitude * CONTRAST * pattern)
        pattern = pattern if is_static else draw_pattern()
    return result
