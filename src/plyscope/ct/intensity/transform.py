"""The linear transform from a scan's intensities to normalized ones."""

from dataclasses import dataclass

import numpy as np

from plyscope.ct.types import Array

MAX_NORMALIZED_INTENSITY = 2.0  # so that metal inclusions and zeroed corners cannot saturate the network


@dataclass(frozen=True)
class IntensityTransform:
    """``(intensity - offset) / scale``, clipped to ±`MAX_NORMALIZED_INTENSITY`.

    Examples
    --------
    >>> IntensityTransform(offset=100, scale=8)(np.array([92, 100, 255])).tolist()
    [-1.0, 0.0, 2.0]
    """

    offset: float
    scale: float

    def __call__(self, image: Array) -> Array:
        """Return the normalized `image`, as a new float32 array."""
        normalized = np.subtract(image, self.offset, dtype=np.result_type(image, np.float32))
        normalized *= 1 / self.scale
        np.clip(normalized, -MAX_NORMALIZED_INTENSITY, MAX_NORMALIZED_INTENSITY, out=normalized)
        return np.asarray(normalized, np.float32)
