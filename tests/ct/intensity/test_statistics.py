import numpy as np
import pytest

from plyscope.ct.intensity.anchors import IntensityAnchors
from plyscope.ct.intensity.statistics import compute_intensity_statistics

ANCHORS = IntensityAnchors(reference=0, contrast=1, depth=2)


@pytest.mark.parametrize(("void_deviation", "dry_fraction"), [(0.05, 0), (0.2, 0), (0.05, 0.3)])
def test_void_level_is_robust_to_variance_and_mislabeled_dry_areas(void_deviation, dry_fraction):
    rng, labels = np.random.default_rng(0), np.zeros((400, 600), np.uint8)
    labels[:, 200:] = 1
    row_intensities = np.where(
        rng.random(400) < dry_fraction, rng.uniform(-0.75, -0.6, 400), rng.normal(-1, void_deviation, 400)
    )
    image = labels * np.sort(row_intensities)[:, None] + rng.normal(0, 0.02, labels.shape)
    statistics = compute_intensity_statistics([image], [labels], 2, ANCHORS)
    assert statistics.levels[1] == pytest.approx(-1, abs=0.02)


@pytest.mark.parametrize("bright_fraction", [0, 0.15, 0.3])
def test_reference_level_is_robust_to_brighter_material(bright_fraction):
    labels = np.zeros((400, 600), np.uint8)
    labels[:, 500:] = 1
    image = np.random.default_rng(0).normal(0, 0.2, labels.shape) - labels
    image[: int(400 * bright_fraction), :500] += 0.25
    statistics = compute_intensity_statistics([image], [labels], 2, ANCHORS)
    assert statistics.levels[0] == pytest.approx(0, abs=0.005)
