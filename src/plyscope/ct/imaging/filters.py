"""Linear image filters."""

import numba
import numpy as np
from scipy import ndimage

from plyscope.ct.types import Array

_TRUNCATION_SIGMAS = 3


def smooth_image(image: Array, sigma: float = 1.0) -> Array:
    """Apply a Gaussian filter that is truncated at three standard deviations, reflecting at the borders.

    Parameters
    ----------
    image
        An image or a mask.
    sigma
        The standard deviation, in pixels.

    Returns
    -------
    Array
        Float32, with the shape of `image`.
    """
    radius = int(_TRUNCATION_SIGMAS * sigma + 0.5)
    if image.ndim != 2 or not 0 < radius <= min(image.shape):
        return np.asarray(
            ndimage.gaussian_filter(image, sigma, output=np.float32, truncate=_TRUNCATION_SIGMAS)
        )
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return _convolve_separably(np.ascontiguousarray(image, np.float32), (kernel / kernel.sum()).astype("f4"))


@numba.njit(cache=True, nogil=True)
def _convolve_separably(image: Array, kernel: Array) -> Array:
    """Convolve both axes by adding whole shifted rows, which vectorizes, unlike scipy's filter."""
    (row_count, column_count), radius = image.shape, len(kernel) // 2
    output, padded_row = np.zeros_like(image), np.empty(column_count + 2 * radius, np.float32)
    row = padded_row[radius : radius + column_count]
    for y in range(row_count):
        row[:] = 0
        for tap in range(len(kernel)):
            source_y = y + tap - radius
            source_y = min(max(source_y, -1 - source_y), 2 * row_count - 1 - source_y)
            _add_scaled(row, image[source_y], kernel[tap])
        for x in range(radius):
            padded_row[radius - 1 - x] = row[x]
            padded_row[radius + column_count + x] = row[column_count - 1 - x]
        for tap in range(len(kernel)):
            _add_scaled(output[y], padded_row[tap:], kernel[tap])
    return output


@numba.njit(cache=True, nogil=True)
def _add_scaled(target: Array, source: Array, factor: float) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]
