"""Random coupon shapes, with the settings that declare their intended features."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from plyscope.ct.synthetic.phantom import VOXEL_SIZE_UM
from plyscope.ct.types import Array, Mask

type VolumeShape = tuple[int, int, int]


@dataclass(frozen=True)
class CouponShape:
    """The (slices, rows, columns) `mask` of a coupon, and the `settings` of `SegmentConfig` for it."""

    mask: Mask
    settings: dict[str, int | str] = field(default_factory=dict)


def get_centered_coordinates(shape: tuple[int, ...]) -> list[Array]:
    """Return the z, y and x of each voxel from the centre of a volume, as float32 arrays that broadcast."""
    indices = np.indices(shape, np.float32, sparse=True)
    return [index - (length - 1) / 2 for index, length in zip(indices, shape, strict=True)]


def _rotate_axes(first: Array, second: Array, degrees: float) -> tuple[Array, Array]:
    cosine, sine = float(np.cos(np.radians(degrees))), float(np.sin(np.radians(degrees)))
    return cosine * first + sine * second, cosine * second - sine * first


def _draw_half_sizes(shape: VolumeShape, rng: np.random.Generator) -> tuple[float, float]:
    return shape[1] * rng.uniform(0.3, 0.45), shape[2] * rng.uniform(0.35, 0.46)


def _create_shape(shape: VolumeShape, mask: Mask, **settings: int | str) -> CouponShape:
    return CouponShape(np.broadcast_to(mask, shape), settings)


def _format_width(voxel_count: float) -> str:
    return f"{voxel_count * VOXEL_SIZE_UM:.0f}um"


def _generate_flat(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    (_, y, x), (half_height, half_width) = get_centered_coordinates(shape), _draw_half_sizes(shape, rng)
    y, x = _rotate_axes(y, x, rng.uniform(-2, 2))
    return _create_shape(shape, (abs(y) < half_height) & (abs(x) < half_width))


def _generate_curved(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    _, y, x = get_centered_coordinates(shape)
    thickness, half_width = shape[1] * rng.uniform(0.35, 0.55), shape[2] * rng.uniform(0.35, 0.6)
    outer_radius = thickness + shape[2] * rng.uniform(0.4, 2)
    y = y + 0.43 * shape[1] - outer_radius
    radius = np.hypot(y, x)
    in_sector = abs(np.arctan2(x, -y)) < min(half_width / outer_radius, 0.75)
    return _create_shape(shape, (radius < outer_radius) & (radius > outer_radius - thickness) & in_sector)


def _generate_round(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    _, y, x = get_centered_coordinates(shape)
    return _create_shape(shape, np.hypot(y, x + rng.uniform(-10, 10)) < shape[1] * rng.uniform(0.36, 0.5))


def _generate_l_shape(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    _, y, x = get_centered_coordinates(shape)
    half_height, half_width = np.array(shape[1:]) * rng.uniform(0.42, 0.52, 2)
    thickness, fillet_radius = half_height * rng.uniform(0.7, 1.1), rng.uniform(0, 20)
    y, x = (axis * rng.choice([-1, 1]) for axis in (y, x))
    # The distances from the inner faces of the two legs, less the fillet's radius.
    first = y + half_height - thickness - fillet_radius
    second = x + half_width - thickness * rng.uniform(0.85, 1.4) - fillet_radius
    is_notch = np.hypot(np.minimum(first, 0), np.minimum(second, 0)) <= fillet_radius
    return _create_shape(shape, (abs(y) < half_height) & (abs(x) < half_width) & ~is_notch)


def _generate_tilted(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    """Tilt a coupon about two axes. A large one leaves only corners of air."""
    z, y, x = get_centered_coordinates(shape)
    y, x = _rotate_axes(y, x, rng.uniform(4, 35) * rng.choice([-1, 1]))
    _, y = _rotate_axes(z, y, rng.uniform(-12, 12))
    scale = rng.uniform(0.28, 0.6)
    return _create_shape(shape, (abs(y) < scale * shape[1]) & (abs(x) < 1.1 * scale * shape[2]))


def _generate_cropped(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    return _create_shape(shape, np.ones(shape, bool))


def _generate_slanted_ends(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    z, y, x = get_centered_coordinates(shape)
    first_slope, last_slope = rng.uniform(-0.06, 0.06, 2)
    first_z, last_z = shape[0] * rng.uniform(0.3, 0.45, 2)
    is_between_ends = (z > first_slope * x - first_z) & (z < last_slope * y + last_z)
    return _create_shape(shape, _generate_flat(shape, rng).mask & is_between_ends)


def _generate_two_pieces(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    _, y, x = get_centered_coordinates(shape)
    axis = (y, x)[rng.integers(2)] - rng.uniform(-15, 15)
    return _create_shape(shape, _generate_flat(shape, rng).mask & (abs(axis) > rng.uniform(2, 22)), pieces=2)


def _generate_drilled(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    _, y, x = get_centered_coordinates(shape)
    is_hole = np.hypot(y - rng.uniform(-8, 8), x - rng.uniform(-30, 30)) < rng.uniform(19, 32)
    return _create_shape(shape, _generate_flat(shape, rng).mask & ~is_hole, holes=1)


def _generate_tube(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    _, y, x = get_centered_coordinates(shape)
    radius, outer_radius = np.hypot(y, x), shape[1] * rng.uniform(0.4, 0.48)
    return _create_shape(
        shape, (radius < outer_radius) & (radius > outer_radius * rng.uniform(0.35, 0.65)), holes=1
    )


def _generate_channel(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    (_, y, x), (half_height, half_width) = get_centered_coordinates(shape), _draw_half_sizes(shape, rng)
    y, x = _rotate_axes(y, x, rng.uniform(-3, 3))
    thickness = half_height * rng.uniform(0.45, 0.7)
    is_channel = (abs(y) < half_height - thickness) & (x > thickness - half_width)
    mask = (abs(y) < half_height) & (abs(x) < half_width) & ~is_channel
    return _create_shape(shape, mask, design_cavities=_format_width(1.8 * (half_height - thickness)))


def _generate_honeycomb(shape: VolumeShape, rng: np.random.Generator) -> CouponShape:
    """Generate a sandwich: hexagonal cells that run along y, between two face sheets."""
    (z, y, x), (half_height, half_width) = get_centered_coordinates(shape), _draw_half_sizes(shape, rng)
    pitch, wall_thickness = rng.uniform(24, 40), rng.uniform(3, 6)
    z, x = _rotate_axes(z + rng.uniform(0, pitch), x + rng.uniform(0, pitch), rng.uniform(0, 60))
    distances = []  # from the centre of the nearest cell on each of two rectangular lattices, to its walls
    for offset in (0, 0.5):
        across, along = (
            abs((axis / period + offset) % 1 - 0.5) * period
            for axis, period in ((x, pitch), (z, 3**0.5 * pitch))
        )
        distances.append(np.maximum(across, across / 2 + along * 3**0.5 / 2))
    is_cell = (np.minimum(*distances) < (pitch - wall_thickness) / 2) & (
        abs(y) < half_height * rng.uniform(0.4, 0.6)
    )
    mask = (abs(y) < half_height) & (abs(get_centered_coordinates(shape)[2]) < half_width) & ~is_cell
    return _create_shape(shape, mask, design_cavities=_format_width(0.9 * (pitch - wall_thickness)))


type ShapeGenerator = Callable[[VolumeShape, np.random.Generator], CouponShape]

PLAIN_SHAPES: dict[str, ShapeGenerator] = {
    "flat": _generate_flat,
    "curved": _generate_curved,
    "round": _generate_round,
    "L-shaped": _generate_l_shape,
    "tilted": _generate_tilted,
    "cropped": _generate_cropped,
}
# Shapes whose air could be taken for a defect.
SPECIAL_SHAPES: dict[str, ShapeGenerator] = {
    "slanted ends": _generate_slanted_ends,
    "two pieces": _generate_two_pieces,
    "drilled": _generate_drilled,
    "tube": _generate_tube,
    "C-channel": _generate_channel,
    "honeycomb": _generate_honeycomb,
}
