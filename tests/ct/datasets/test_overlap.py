import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from plyscope.ct.datasets.overlap import find_overlapping_pairs
from plyscope.ct.datasets.patch import Patch

NOISE = np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8)


@given(st.integers(0, 120), st.integers(0, 120))
def test_find_overlapping_pairs_detects_common_pixels_at_any_offset(y, x):
    patches = [Patch(None, NOISE[:64, :64], None), Patch(None, NOISE[y : y + 64, x : x + 64], None)]
    if max(y, x) >= 64:
        assert not find_overlapping_pairs(patches)
    elif max(y, x) <= 48:
        assert find_overlapping_pairs(patches) == {(0, 1)}
