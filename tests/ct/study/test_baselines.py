from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.metrics import matthews_corrcoef

from plyscope.ct.datasets.patch import Patch
from plyscope.ct.study.baselines import fit_baselines

INTENSITIES = np.linspace(-1.5, 1.5, 3001)


def make_gaussian_mixture(*phases):
    """Build a patch from normal quantiles. Each phase is (mean, standard deviation, pixel count)."""
    samples = [stats.norm.ppf((np.arange(count) + 0.5) / count, mean, sigma) for mean, sigma, count in phases]
    labels = np.repeat(np.arange(len(phases), dtype=np.uint8), [len(sample) for sample in samples])
    return Patch(Path(), np.concatenate(samples)[None], labels[None])


@pytest.mark.parametrize("sign", [-1, 1])
def test_thresholds_are_at_midpoint_and_density_minimum(sign):
    classifiers = fit_baselines([make_gaussian_mixture((0, 0.1, 400_000), (sign, 0.25, 100_000))], 2)
    density_minimum = optimize.minimize_scalar(
        lambda x: 4 * stats.norm.pdf(x, 0, 0.1) + stats.norm.pdf(x, 1, 0.25), bounds=(0, 1)
    ).x
    for name, expected in (("ISO-50%", 0.5), ("local minimum", density_minimum)):
        threshold = (sign * INTENSITIES)[classifiers[name](INTENSITIES) == 1].min()
        assert threshold == pytest.approx(expected, abs=0.015)
    assert abs(density_minimum - 0.5) > 0.1


def test_intermediate_phase_gets_interval_between_thresholds():
    patch = make_gaussian_mixture((0, 0.05, 50_000), (-1, 0.05, 9000), (-0.4, 0.05, 9000))
    classifier = fit_baselines([patch], 3)["ISO-50%"]
    assert classifier(np.array([-9, -0.53, -0.47, -0.23, -0.17, 9])).tolist() == [1, 1, 2, 2, 0, 0]


def test_optimal_band_matches_grid_search():
    patch = make_gaussian_mixture((0, 0.6, 3000), (-0.3, 0.08, 1000))
    intensities, labels = patch.image[0], patch.labels[0]
    mcc = matthews_corrcoef(labels, fit_baselines([patch], 2)["best grey band"](intensities))
    expected = max(
        matthews_corrcoef(labels, (low < intensities) & (intensities < high))
        for low in np.linspace(-0.6, -0.35, 8)
        for high in np.linspace(-0.25, 0, 8)
    )
    assert mcc == pytest.approx(expected, abs=0.01)
