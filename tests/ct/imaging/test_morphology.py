import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from plyscope.ct.imaging.morphology import (
    dilate_mask,
    erode_mask,
    fill_from_nearest,
)

MASKS = st.builds(
    lambda shape, seed, density: np.random.default_rng(seed).random(shape) < density,
    shape=st.tuples(st.integers(1, 24), st.integers(1, 24)),
    seed=st.integers(0, 999),
    density=st.sampled_from([0.1, 0.5, 0.9]),
)


@given(MASKS, st.integers(1, 12))
def test_dilation_and_erosion_match_scipy(mask, radius):
    assert (dilate_mask(mask, radius) == ndimage.maximum_filter(mask, 2 * radius + 1)).all()
    expected = mask if mask.all() else ndimage.distance_transform_edt(mask) > radius + 0.3
    assert (erode_mask(mask, radius + 0.3, radius + 0.3) == expected).all()


@given(MASKS)
def test_fill_from_nearest_matches_distance_transform(source_mask):
    values = np.arange(1, source_mask.size + 1, dtype="f4").reshape(source_mask.shape)
    fill_from_nearest(values, source_mask, np.ones_like(source_mask), 3)
    assert ((values > 0) == ndimage.maximum_filter(source_mask, 7)).all()
    distances = ndimage.distance_transform_edt(~source_mask)
    is_near = (values > 0) & (distances <= 3)
    sources = np.transpose(np.unravel_index(values[is_near].astype(int) - 1, source_mask.shape))
    assert np.allclose(np.hypot(*(sources - np.argwhere(is_near)).T), distances[is_near])
