import numpy as np
import pytest

from plyscope.ct.artifacts.residuals import compute_residuals
from plyscope.ct.artifacts.rings import fit_ring_correction

Y, X = np.ogrid[:200, :240]


def create_residuals(values):
    noise = np.random.default_rng(0).normal(0, 0.07, (200, 240))
    return compute_residuals(values + noise, None, 0, 1, borders_air=False)


@pytest.mark.parametrize("center", [(100, 120), (61.5, 170.3), (-30, 50)])
def test_rings_are_located_and_estimated(center):
    rings = 0.15 * np.sin(np.hypot(Y - center[0], X - center[1]) / 1.5)
    correction = fit_ring_correction([residuals := create_residuals(rings)])
    assert correction.center == pytest.approx(center, abs=1.5)
    assert np.std(correction.estimate_rings(residuals) - rings) < 0.35 * rings.std()


@pytest.mark.parametrize(("depth", "half_width_px"), [(1.0, 2), (0.45, 2), (0.25, 8)])
def test_concentric_defect_among_rings_is_not_corrected(depth, half_width_px):
    radius = np.hypot(Y - 100, X - 120)
    is_defect = abs(radius - 60) < half_width_px
    residuals = create_residuals(np.where(is_defect, -depth, 0.12 * np.sin(radius / 1.5)))
    estimate = fit_ring_correction([residuals]).estimate_rings(residuals)
    assert np.abs(estimate[is_defect].mean()) < 0.01


def test_concentric_ply_interfaces_alone_are_not_corrected():
    interfaces = -0.25 * (np.hypot(Y - 100, X - 120) % 20 < 4)
    assert fit_ring_correction([create_residuals(interfaces)]) is None
