"""Rasterization of VIA's region shapes.

VIA uses canvas coordinates, in which pixel (0, 0) has its centre at (0.5, 0.5).
"""

from abc import abstractmethod
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, model_validator

from plyscope.core.errors import InputError
from plyscope.core.schema import validate_input
from plyscope.ct.datasets.annotations.via import Region
from plyscope.ct.types import Mask

_Pixels = Annotated[float, Field(ge=-1e9, le=1e9)]  # the bounds keep scikit-image's indices from overflowing
_RADIUS_TOLERANCE_PX = 1e-9  # includes the boundary, which scikit-image excludes
_SHAPES_WITHOUT_AREA = ("point", "polyline")


class _Shape(BaseModel):
    """The validated coordinates of a shape. The fields have VIA's names."""

    @abstractmethod
    def rasterize(self, image_shape: tuple[int, ...]) -> Mask: ...


class _Rectangle(_Shape):
    x: _Pixels
    y: _Pixels
    width: _Pixels
    height: _Pixels

    def rasterize(self, image_shape: tuple[int, ...]) -> Mask:
        y_offsets = np.arange(image_shape[0]) + 0.5 - self.y
        x_offsets = np.arange(image_shape[1]) + 0.5 - self.x
        in_rows = (y_offsets > 0) & (y_offsets <= self.height)
        in_columns = (x_offsets > 0) & (x_offsets <= self.width)
        return in_rows[:, None] & in_columns


class _Ellipse(_Shape):
    cx: _Pixels
    cy: _Pixels
    rx: _Pixels
    ry: _Pixels
    theta: FiniteFloat = 0  # radians, clockwise on the screen

    def rasterize(self, image_shape: tuple[int, ...]) -> Mask:
        from skimage.draw import ellipse

        radii = abs(self.ry) + _RADIUS_TOLERANCE_PX, abs(self.rx) + _RADIUS_TOLERANCE_PX
        mask = np.zeros(image_shape, bool)
        mask[ellipse(self.cy - 0.5, self.cx - 0.5, *radii, shape=image_shape, rotation=-self.theta)] = True
        return mask


class _Circle(_Shape):
    cx: _Pixels
    cy: _Pixels
    r: _Pixels

    def rasterize(self, image_shape: tuple[int, ...]) -> Mask:
        return _Ellipse(cx=self.cx, cy=self.cy, rx=self.r, ry=self.r).rasterize(image_shape)


class _Polygon(_Shape):
    all_points_x: list[_Pixels] = Field(min_length=1)
    all_points_y: list[_Pixels]

    @model_validator(mode="after")
    def _validate_lengths(self) -> Self:
        if (x_count := len(self.all_points_x)) != (y_count := len(self.all_points_y)):
            raise ValueError(f"all_points_x has {x_count} values, but all_points_y has {y_count}")
        return self

    def rasterize(self, image_shape: tuple[int, ...]) -> Mask:
        from skimage.draw import polygon2mask

        vertices = np.column_stack([self.all_points_y, self.all_points_x]) - 0.5
        return np.asarray(polygon2mask(image_shape, vertices))


_SHAPES: dict[str, type[_Shape]] = {
    "rect": _Rectangle,
    "circle": _Circle,
    "ellipse": _Ellipse,
    "polygon": _Polygon,
}


def rasterize_region(region: Region, image_shape: tuple[int, ...]) -> Mask | None:
    """Find the pixels whose centres lie in a region.

    Parameters
    ----------
    region
        The region, which may extend beyond the image.
    image_shape
        (rows, columns).

    Returns
    -------
    Mask or None
        A mask of `image_shape`, or None for a point or a polyline, which has no area.

    Raises
    ------
    InputError
        If the shape is unknown, or a coordinate is missing or invalid.
    """
    name = str(region.shape.get("name"))
    if name in _SHAPES_WITHOUT_AREA:
        return None
    if name not in _SHAPES:
        raise InputError(
            f"unknown region shape {name!r:.60}", region.source, f"Use one of: {', '.join(_SHAPES)}"
        )
    return validate_input(_SHAPES[name], region.shape, region.source).rasterize(image_shape)
