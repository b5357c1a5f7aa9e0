"""Spatially correlated random fields."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from plyscope.ct.types import Array


def generate_correlated_noise(
    rng: np.random.Generator, shape: tuple[int, ...], sigma: Sequence[float]
) -> Array:
    """Generate periodic Gaussian noise with a root mean square of 1.

    Parameters
    ----------
    rng
        The random generator.
    shape
        The shape of the result.
    sigma
        The standard deviation of the smoothing kernel along each axis, in samples; 0 for no correlation.

    Returns
    -------
    Array
        float32, of `shape`.
    """
    field = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), sigma, mode="wrap", truncate=3)
    return np.asarray(field / np.sqrt(np.mean(field**2, dtype=float)).astype(np.float32))
