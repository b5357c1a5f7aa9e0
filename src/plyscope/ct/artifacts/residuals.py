"""A slice's deviation from the levels of its material and its air."""

from dataclasses import dataclass

import numpy as np

from plyscope.ct.imaging.morphology import compute_interior_mask, dilate_mask
from plyscope.ct.types import Array, Mask

_RIM_WIDTH_PX = 3
_PADDING_RADIUS_PX = 8  # a constant region that is narrower may be an artifact that was clipped
_MIN_AIR_PIXELS = 500
_MAX_CLIPPED_AIR_FRACTION = 0.25


@dataclass(frozen=True)
class Residuals:
    """The (rows, columns) float32 deviations, as fractions of the contrast.

    Attributes
    ----------
    values
        The deviations; 0 outside both masks.
    is_material, is_air
        The specimen and the air, without their partial-volume rim. Air that is clipped shows no dark
        artifact, and is left out.
    """

    values: Array
    is_material: Mask
    is_air: Mask


def compute_residuals(
    image: Array, mask: Mask | None, level: float, contrast: float, *, borders_air: bool
) -> Residuals:
    """Subtract the level of the material in the specimen, and that of the air around it.

    Parameters
    ----------
    image
        (rows, columns) intensities.
    mask
        The specimen, or None if it fills the slice.
    level, contrast
        The material's intensity, and its difference from that of air.
    borders_air
        Whether the pixels outside `mask` are air.

    Returns
    -------
    Residuals
        The deviations.
    """
    values = np.subtract(image, level, dtype=np.result_type(image, np.float32)).astype(np.float32, copy=False)
    values /= contrast
    is_air = np.zeros(image.shape, bool)
    if mask is None or not borders_air:
        is_material = ~is_air if mask is None else mask
        return Residuals(values * is_material, is_material, is_air)
    is_material, is_floor = ~dilate_mask(~mask, _RIM_WIDTH_PX), image == image.min()
    is_padding = dilate_mask(compute_interior_mask(is_floor, _PADDING_RADIUS_PX), 2 * _PADDING_RADIUS_PX)
    is_outside = ~(dilate_mask(mask, _RIM_WIDTH_PX) | is_padding)
    air_values = values[is_outside]
    if len(air_values) >= _MIN_AIR_PIXELS and is_floor[is_outside].mean() < _MAX_CLIPPED_AIR_FRACTION:
        is_air = is_outside
        values[is_air] = air_values - np.median(air_values[::7])
    return Residuals(values * (is_material | is_air), is_material, is_air)
