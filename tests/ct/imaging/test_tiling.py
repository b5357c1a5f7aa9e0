import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from plyscope.ct.imaging.tiling import Tiling, apply_tiled


@given(st.integers(1, 90), st.integers(1, 90), st.integers(4, 40), st.sampled_from([1, 4, 16]))
def test_apply_tiled_equals_untiled_local_filter(rows, columns, size, size_divisor):
    stacks = np.random.default_rng(0).random((2, 3, rows, columns))

    def apply_maximum_filter(tiles):
        return ndimage.maximum_filter(tiles.max(axis=1), 7, axes=(1, 2))

    tiling = Tiling(size=size, margin=3, size_divisor=size_divisor)
    assert np.array_equal(apply_tiled(apply_maximum_filter, stacks, tiling), apply_maximum_filter(stacks))
