import math

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from plyscope.tape.config import FilterConfig
from plyscope.tape.metrology.filters import extract_roughness

SPACING_UM = 0.5
POSITIONS = np.arange(10_000) * SPACING_UM


def filter_profile(heights):
    return extract_roughness(heights[None], SPACING_UM, FilterConfig())[0]


@pytest.mark.parametrize("wavelength_um", [50, 125, 250, 500, 1000])
def test_transmission_matches_iso_16610_21(wavelength_um):
    sine = np.sin(2 * np.pi * POSITIONS / wavelength_um)
    amplitude = np.ptp(filter_profile(sine)[2000:-2000]) / 2
    assert amplitude == pytest.approx(1 - 0.5 ** ((250 / wavelength_um) ** 2), abs=1e-3)


def test_interior_matches_scipy_gaussian_filter():
    heights = np.random.default_rng(0).normal(size=len(POSITIONS)).cumsum() / 30
    sigma_points = 500 * math.sqrt(math.log(2) / 2) / math.pi
    expected = heights - gaussian_filter1d(heights, sigma_points, truncate=6)
    assert np.ptp((filter_profile(heights) - expected)[500:-500]) < 1e-6


def test_tilt_and_bow_cause_no_end_effects():
    heights, x = np.random.default_rng(0).normal(size=len(POSITIONS)), np.linspace(-1, 1, len(POSITIONS))
    form = 1e5 + 300 * x + 200 * x**2
    assert filter_profile(heights + form) == pytest.approx(filter_profile(heights), abs=1e-8)
    assert np.abs(filter_profile(100 * np.cos(1.2 * x))).max() < 0.02
