import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from plyscope.ct.inference.thresholding import apply_cutoffs


@given(st.integers(0, 999), st.lists(st.floats(0.05, 0.95), min_size=1, max_size=4))
def test_apply_cutoffs_selects_most_probable_phase_that_reaches_its_cutoff(seed, cutoffs):
    logits = np.random.default_rng(seed).normal(0, 2, (9, 8, len(cutoffs) + 1)).astype(np.float32)
    probabilities = special.softmax(logits.astype(float), axis=-1)
    expected = np.where(probabilities >= [2, *cutoffs], probabilities, 0).argmax(axis=-1)
    assert (apply_cutoffs(logits, cutoffs) == expected).all()
