import numpy as np
import pytest
from pydantic import ValidationError

from plyscope.ct.intensity.default_domain_shift import DEFAULT_DOMAIN_SHIFT_TEST
from plyscope.ct.intensity.domain_shift import DEVIATION_CLAUSES, FALSE_POSITIVE_RATE, DomainShiftTest

SIZE = len(DEVIATION_CLAUSES)


def create_deviations(**values):
    return np.array([values.get(name, 0.0) for name in DEVIATION_CLAUSES])


def test_false_positive_rate_holds_for_a_distribution_that_is_not_gaussian():
    rng, rates = np.random.default_rng(0), []
    for _ in range(60):
        test = DomainShiftTest.calibrate(np.eye(SIZE), rng.standard_t(3, (100, SIZE)))
        rates.append(np.mean([test.is_shifted(row) for row in rng.standard_t(3, (100, SIZE))]))
    assert np.mean(rates) == pytest.approx(FALSE_POSITIVE_RATE, abs=0.007)


def test_score_is_the_mahalanobis_distance_without_harmless_directions():
    test = DomainShiftTest(covariance=(4 * np.eye(SIZE)).tolist(), threshold=2)
    assert test.compute_score(create_deviations(noise=6, fine_texture=-8, edge_blur=-50)) == pytest.approx(5)


def test_largest_contributions_are_described_first():
    clauses = DEFAULT_DOMAIN_SHIFT_TEST.describe_shift(
        create_deviations(noise=0.5, fine_texture=-1, dark_features=0.01)
    )
    expected = DEVIATION_CLAUSES["fine_texture"][1], DEVIATION_CLAUSES["noise"][0]
    assert all(map(str.startswith, clauses, expected)) and len(clauses) == 3


@pytest.mark.parametrize("covariance", [np.eye(SIZE - 1), np.zeros((SIZE, SIZE))])
def test_invalid_covariance_is_rejected(covariance):
    with pytest.raises(ValidationError, match="covariance"):
        DomainShiftTest(covariance=covariance.tolist(), threshold=1)
