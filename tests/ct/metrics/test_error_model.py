import numpy as np
import pytest

from plyscope.ct.metrics.error_model import ErrorModel


def test_interval_covers_true_value_when_errors_correlate_within_slices():
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(300):
        errors = np.repeat(rng.normal(0.2, 0.5, 5), 8) + rng.normal(0, 0.2, 40)
        low, high = ErrorModel.fit(10 + errors, [10] * 40, 5).compute_interval(10)
        is_covered.append(low <= 10 + rng.normal(0.2, 0.5) <= high)
    assert np.mean(is_covered) >= 0.9


def test_interval_includes_true_porosity_when_model_predicts_no_voids():
    assert ErrorModel.fit([18, 20, 22] * 5, [0] * 15, 15).compute_interval(0)[1] > 20


def test_added_error_combines_in_quadrature():
    exact = ErrorModel(bias=0, standard_deviation=0, tile_count=10_000, slice_count=4)
    low, high = exact.add_error(0.03, 10).add_error(0.04, 10).compute_interval(10)
    assert (high - low) / 2 == pytest.approx(1.96 * 0.05, rel=0.01)
