import pytest
from hypothesis import given
from hypothesis import strategies as st

from plyscope.core.errors import InputError
from plyscope.core.units import format_length, parse_length


@pytest.mark.parametrize("text", ["8.24um", "8,24 µm", "8.24μm", "0.00824 MM", "8240nm", "8.24e-6m"])
def test_parse_length_converts_any_unit_to_micrometers(text):
    assert parse_length(text) == 8.24


@pytest.mark.parametrize("text", ["8.24", 8.24, "8 px", "-1um", "0um", "1e999um", "nanum", "1,250um", ""])
def test_parse_length_rejects_invalid_or_ambiguous_text(text):
    with pytest.raises(InputError):
        parse_length(text)


@given(st.floats(1e-6, 1e9))
def test_format_length_round_trips(length_um):
    assert parse_length(format_length(length_um)) == pytest.approx(length_um, rel=1e-10)
