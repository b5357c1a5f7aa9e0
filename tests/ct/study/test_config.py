import pytest


@pytest.mark.parametrize(
    ("arguments", "expected_terms"),
    [
        ("--ray local", ["ray", "HOST:PORT", "'local'"]),
        ("--factor 1", ["factor", "less than 1"]),
        ("--preset full", ["preset", "'quick'", "'paper'"]),
        ("--output-stride 4", ["stride", "8 or 16"]),
        ("missing-dataset", ["missing-dataset", "train/"]),
    ],
)
def test_invalid_setting_is_rejected(cli, arguments, expected_terms):
    run = cli("ct", "study", *arguments.split())
    assert run.status == 2
    for term in expected_terms:
        assert term in run.err
