import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from plyscope.ct.specimen.cells import dilate_cells, propagate_cells, select_connected

masks = arrays(bool, array_shapes(min_dims=3, max_dims=3, max_side=7))


@given(masks, st.integers(0, 3))
def test_dilate_cells_matches_a_maximum_filter(mask, radius):
    assert (dilate_cells(mask, radius) == ndimage.maximum_filter(mask, 2 * radius + 1)).all()


@given(masks, st.integers(1, 4))
def test_propagation_matches_masked_dilation(allowed, step_count):
    seeds = allowed & (np.arange(allowed.size).reshape(allowed.shape) % 11 == 0)
    expected = ndimage.binary_dilation(seeds, iterations=step_count, mask=allowed)
    assert (propagate_cells(seeds, allowed, step_count) == expected).all()
    assert (select_connected(allowed, seeds) == ndimage.binary_propagation(seeds, mask=allowed)).all()
