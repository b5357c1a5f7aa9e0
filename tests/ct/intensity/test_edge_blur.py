import numpy as np
import pytest
from scipy import ndimage

from plyscope.ct.intensity.edge_blur import estimate_edge_blur
from plyscope.ct.synthetic.phantom import generate_laminate


@pytest.mark.parametrize("sigma_px", [0.6, 1.0, 1.8])
def test_estimate_edge_blur_recovers_sigma_from_noisy_image(sigma_px):
    labels = generate_laminate((1, 256, 256), [0.06], [0.19], 35)[1][0]
    image = ndimage.gaussian_filter(np.array([170.0, 45, 120])[labels], sigma_px)
    image += np.random.default_rng(0).normal(0, 10, image.shape)
    assert estimate_edge_blur([image], [labels], 1).sigma_px == pytest.approx(sigma_px, rel=0.03)
    assert estimate_edge_blur([image], [labels * 0], 1) is None
