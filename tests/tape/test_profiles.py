import numpy as np
import pytest

from plyscope import tape
from plyscope.core.errors import InputError

HEIGHTS = np.random.default_rng(0).normal(0, 1.3, 80).round(3)


def test_long_gap_is_rejected():
    with pytest.raises(InputError, match="gap of 40"):
        tape.make_profiles([[0.0] * 500 + [None] * 40 + [1.0] * 500], 3)


@pytest.mark.parametrize(
    ("heights_um", "spacing_um"),
    [
        pytest.param([], 3, id="empty"),
        pytest.param([1, 2, 3, 4], 3, id="one-dimensional"),
        pytest.param([[[1] * 9]], 3, id="three-dimensional"),
        pytest.param([["a"] * 9], 3, id="text"),
        pytest.param([[1, 2]], 3, id="too-short"),
        pytest.param([HEIGHTS], 0, id="zero-spacing"),
        pytest.param([HEIGHTS], np.nan, id="nan-spacing"),
        pytest.param([HEIGHTS * 1e300], 3, id="heights-out-of-range"),
    ],
)
def test_invalid_arrays_are_rejected(heights_um, spacing_um):
    with pytest.raises(InputError):
        tape.make_profiles(heights_um, spacing_um)
