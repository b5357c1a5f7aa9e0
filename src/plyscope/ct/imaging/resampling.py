"""Resampling of images to another pixel grid."""

import numpy as np
import torch
from torch.nn import functional

from plyscope.ct.types import Array


def resize_image(image: Array, shape: tuple[int, ...]) -> Array:
    """Resize an image by bicubic interpolation, with antialiasing.

    Parameters
    ----------
    image
        (rows, columns) or (rows, columns, channels).
    shape
        The output's rows and columns.

    Returns
    -------
    Array
        `image` itself if it has this size already; else a float32 array.
    """
    if image.shape[:2] == tuple(shape):
        return image
    batch = torch.from_numpy(np.atleast_3d(image).astype(np.float32)).permute(2, 0, 1)[None]
    resized = functional.interpolate(batch, tuple(shape), mode="bicubic", antialias=True)
    return np.ascontiguousarray(resized[0].permute(1, 2, 0).numpy()).reshape(*shape, *image.shape[2:])
