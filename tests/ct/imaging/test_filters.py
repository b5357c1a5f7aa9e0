import numpy as np
import pytest
from scipy import ndimage

from plyscope.ct.imaging.filters import smooth_image


@pytest.mark.parametrize("shape", [(40, 57), (12, 12), (3, 50), (4, 9, 9)])
@pytest.mark.parametrize("sigma", [0, 0.6, 1.5, 4])
def test_smooth_image_equals_scipy(shape, sigma):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    expected = ndimage.gaussian_filter(image.astype(float), sigma, truncate=3)
    np.testing.assert_allclose(smooth_image(image, sigma), expected, atol=1e-3)
