import pytest

from plyscope.core.verdict import Check, Reason, compare_to_limit, compute_verdict


def make_check(outcome):
    return Check(name="", measured="", limit="", origin="", outcome=outcome, reason="", reason_code=outcome)


@pytest.mark.parametrize(
    ("low", "high", "expected"), [(1, 2, "pass"), (1.9, 2.1, "review"), (2, 3, "review"), (2.1, 3, "fail")]
)
def test_compare_to_limit_decides_only_if_the_interval_is_on_one_side(low, high, expected):
    assert compare_to_limit(low, high, 2) == expected


@pytest.mark.parametrize(
    ("outcomes", "review_codes", "expected_verdict", "expected_codes"),
    [
        (["pass"], [], "pass", ["pass"]),
        (["pass", "review"], [], "review", ["review", "pass"]),
        (["pass", "review", "fail"], [], "fail", ["fail", "review", "pass"]),
        (["pass"], ["out_of_distribution"], "review", ["out_of_distribution", "pass"]),
        (["fail"], ["out_of_distribution"], "review", ["out_of_distribution", "fail"]),
        ([], [], "review", ["no_limit"]),
    ],
)
def test_compute_verdict_lists_the_deciding_reason_first(
    outcomes, review_codes, expected_verdict, expected_codes
):
    verdict, reasons = compute_verdict(
        list(map(make_check, outcomes)), [Reason(code, "") for code in review_codes]
    )
    assert (verdict, [reason.code for reason in reasons]) == (expected_verdict, expected_codes)
