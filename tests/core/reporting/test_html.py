import pytest

from plyscope.core.reporting.html import format_number


@pytest.mark.parametrize(
    ("value", "expected"),
    [(None, "–"), (0, "0"), (1.2345, "1.23"), (99.96, "100"), (-1234567.8, "-1,234,568")],
)
def test_format_number_keeps_the_integer_part(value, expected):
    assert format_number(value) == expected
