import pytest

from plyscope.tape.config import PredictConfig
from plyscope.tape.inference.acceptance import collect_profile_review_reasons, evaluate_limits


@pytest.mark.parametrize(
    ("predicted_classes", "probability_of_a", "outcome", "reason_code"),
    [
        (["a"] * 4 + ["b"], 0.8, "pass", "class_match"),
        (["b"] * 5, 0.1, "fail", "class_mismatch"),
        (["a"] * 3 + ["b"] * 2, 0.9, "review", "class_inconclusive"),
        (["a"] * 5, 0.79, "review", "class_inconclusive"),
        (["unknown"] * 3 + ["a"] * 2, 0.9, "review", "class_unknown"),
    ],
)
def test_class_check(predicted_classes, probability_of_a, outcome, reason_code):
    probabilities = {"a": probability_of_a, "b": 1 - probability_of_a}
    [check] = evaluate_limits(PredictConfig(expected_class="a"), predicted_classes, probabilities, [1.0] * 5)
    assert (check.outcome, check.reason_code) == (outcome, reason_code)


@pytest.mark.parametrize(
    ("travels_um", "outcome", "reason_code"),
    [
        ([8.0], "pass", "travel_within_limit"),
        ([8.001], "fail", "travel_over_limit"),
        ([7.0, 8.0, 9.0], "review", "travel_inconclusive"),
        ([7.0, 8.5, 9.0], "fail", "travel_over_limit"),
    ],
)
def test_travel_check(travels_um, outcome, reason_code):
    [check] = evaluate_limits(PredictConfig(max_travel="8um"), [None] * len(travels_um), None, travels_um)
    assert (check.outcome, check.reason_code) == (outcome, reason_code)


@pytest.mark.parametrize(
    ("tape_class", "gap_percent", "filled_fraction", "reason_codes"),
    [
        ("a", 5.0, 0.05, []),
        (None, None, 0.0, []),
        ("unknown", 5.1, 0.06, ["too_many_filled_points", "out_of_distribution", "dic_curve_mismatch"]),
    ],
)
def test_profile_review_reasons(tape_class, gap_percent, filled_fraction, reason_codes):
    reasons = collect_profile_review_reasons(tape_class, gap_percent, filled_fraction)
    assert [reason.code for reason in reasons] == reason_codes
