"""Synthetic scans with one planted defect or disturbance each, for testing the verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from plyscope.core.verdict import Verdict
from plyscope.ct.synthetic.artifacts import ARTIFACT_GENERATORS
from plyscope.ct.synthetic.noise import generate_correlated_noise
from plyscope.ct.synthetic.phantom import DRY_LABEL, VOID_LABEL, generate_laminate
from plyscope.ct.synthetic.scanner import AIR_INTENSITY, CONTRAST, simulate_scan
from plyscope.ct.synthetic.shapes import PLAIN_SHAPES, SPECIAL_SHAPES, get_centered_coordinates
from plyscope.ct.types import Array, Mask

MIN_DEFECT_SIZE = 2  # in voxels
_SHAPE_RANGE = (32, 144, 192), (48, 208, 272)


@dataclass
class PlantedScan:
    """A synthetic scan, and the truth about it.

    Attributes
    ----------
    volume
        The intensities.
    porosity_percent
        The true porosity of the most porous piece.
    settings
        The settings of `SegmentConfig` that declare the shape's intended features.
    is_enclosed
        Whether the defect is a cavity that material surrounds on all sides.
    has_foreign_body
        Whether it holds a dense inclusion, with which it must not pass at any porosity.
    """

    volume: NDArray[np.uint8]
    porosity_percent: float
    settings: dict[str, int | str] = field(default_factory=dict)
    is_enclosed: bool = False
    has_foreign_body: bool = False

    def get_wrong_verdict(self, limit_percent: float) -> Verdict:
        """Return the verdict that the scan must not get at a porosity limit."""
        return "pass" if self.porosity_percent > limit_percent or self.has_foreign_body else "fail"


class _Coupon:
    """A sound laminate in a shape, into which defects are planted."""

    def __init__(self, shape_name: str, seed: int) -> None:
        self.rng, self.seed = np.random.default_rng([seed, 2]), seed
        slices, rows, columns = self.rng.integers(*_SHAPE_RANGE, endpoint=True).tolist()
        shape = (PLAIN_SHAPES | SPECIAL_SHAPES)[shape_name]((slices, rows, columns), self.rng)
        self.mask, self.settings = shape.mask, shape.settings
        void_fraction, dry_fraction = self.rng.uniform(0, [0.004, 0.003])
        self.attenuation, self.labels = generate_laminate(
            (slices, rows, columns), [void_fraction], [dry_fraction], seed
        )
        self.coordinates = get_centered_coordinates(self.mask.shape)

    @cached_property
    def depths(self) -> Array:
        """Each voxel's depth below the faces that a slice shows, which include the image's border."""
        if (self.mask == self.mask[0]).all():
            return np.broadcast_to(
                ndimage.distance_transform_edt(np.pad(self.mask[0], 1))[1:-1, 1:-1], self.mask.shape
            )
        padded = np.pad(self.mask, ((0, 0), (1, 1), (1, 1)))
        return np.asarray(ndimage.distance_transform_edt(padded)[:, 1:-1, 1:-1])

    @property
    def thickness(self) -> float:
        return 2 * float(self.depths.max())

    def draw_size(self, maximum: float) -> float:
        """Draw a log-uniform length from `MIN_DEFECT_SIZE` to `maximum`."""
        return float(np.exp(self.rng.uniform(np.log(MIN_DEFECT_SIZE), np.log(maximum))))

    def draw_offsets(self, region: Mask) -> list[Array]:
        """Return the coordinates relative to a random voxel of `region`."""
        index = np.unravel_index(self.rng.choice(np.flatnonzero(region)), region.shape)
        return [axis - axis.flat[position] for axis, position in zip(self.coordinates, index, strict=True)]

    def draw_frame(self, region: Mask, z_weight: float = 1.0) -> list[Array]:
        """Return coordinates along three random perpendicular axes, from a random voxel of `region`."""
        axes = np.linalg.qr((self.rng.standard_normal((3, 3)) * [z_weight, 1, 1]).T)[0].T.tolist()
        z, y, x = self.draw_offsets(region)
        return [a * z + b * y + c * x for a, b, c in axes]

    def draw_side(self) -> Mask:
        """Select the part of the surface that faces a random direction in the slices."""
        angle = self.rng.uniform(0, 2 * np.pi)
        _, gradient_y, gradient_x = np.gradient(self.depths)
        return np.asarray(
            gradient_y * np.cos(angle) + gradient_x * np.sin(angle) > self.rng.uniform(0.2, 0.6)
        )

    def fill_region(self, region: Mask, label: int, attenuation: Array | float = 0.0) -> None:
        self.attenuation = np.where(region, attenuation, self.attenuation).astype(np.float32)
        self.labels = np.where(region, np.uint8(label), self.labels)

    def create_scan(self, worst_piece: Mask | None = None, **properties: bool) -> PlantedScan:
        volume = simulate_scan(self.attenuation * self.mask, self.seed)
        pieces = [self.mask if worst_piece is None else worst_piece]
        if worst_piece is None and "pieces" in self.settings:
            indices, count = ndimage.label(self.mask)
            pieces = [indices == index for index in range(1, count + 1)]
        porosity_percent = max(100 * float(np.mean(self.labels[piece] > 0)) for piece in pieces)
        return PlantedScan(volume, porosity_percent, self.settings, **properties)


def _is_in_ellipsoid(frame: list[Array], semi_axes: list[float]) -> Mask:
    return np.asarray(sum((axis / length) ** 2 for axis, length in zip(frame, semi_axes, strict=True)) <= 1)


def _plant_shallow_delamination(coupon: _Coupon) -> PlantedScan:
    skin, gap = coupon.draw_size(12), coupon.draw_size(coupon.thickness / 3)
    coupon.fill_region(
        (coupon.depths > skin) & (coupon.depths <= skin + gap) & coupon.draw_side(), VOID_LABEL
    )
    return coupon.create_scan()


def _get_interior(coupon: _Coupon, skin: float) -> Mask:
    return np.asarray((coupon.depths > skin) & (abs(coupon.coordinates[0]) < len(coupon.mask) / 2 - skin))


def _plant_blister(coupon: _Coupon) -> PlantedScan:
    skin, gap = coupon.draw_size(12), coupon.draw_size(coupon.thickness / 2)
    _, y, x = coupon.draw_offsets((coupon.depths > 0) & (coupon.depths < 2))
    is_near = np.hypot(y, x) < coupon.rng.uniform(30, 130)
    coupon.fill_region(_get_interior(coupon, skin) & (coupon.depths <= skin + gap) & is_near, VOID_LABEL)
    return coupon.create_scan(is_enclosed=True)


def _plant_enclosed_void(coupon: _Coupon) -> PlantedScan:
    interior = _get_interior(coupon, coupon.draw_size(8))
    semi_axes = [coupon.draw_size(coupon.thickness) / 2, *coupon.rng.uniform(20, 110, 2)]
    coupon.fill_region(_is_in_ellipsoid(coupon.draw_frame(interior), semi_axes) & interior, VOID_LABEL)
    return coupon.create_scan(is_enclosed=True)


def _plant_slab(
    coupon: _Coupon, *, is_partial: bool, z_weight: float, max_thickness_ratio: float
) -> PlantedScan:
    """Plant a planar gap. It leaves material on both sides, or it would only make the coupon smaller."""
    while True:
        across, along, _ = coupon.draw_frame(coupon.mask, z_weight)
        half_gap = coupon.draw_size(max_thickness_ratio * coupon.thickness) / 2
        extent = coupon.mask & (along > 0) if is_partial else coupon.mask
        lips = [extent & (side * across > half_gap + MIN_DEFECT_SIZE) for side in (-1, 1)]
        if min(map(np.count_nonzero, lips)) > 0.01 * np.count_nonzero(coupon.mask):
            coupon.fill_region(extent & (abs(across) <= half_gap), VOID_LABEL)
            return coupon.create_scan()


def _plant_dry_ply(coupon: _Coupon) -> PlantedScan:
    texture = generate_correlated_noise(coupon.rng, coupon.mask.shape[1:], (0.8, 0.9))
    ply = (coupon.depths <= coupon.draw_size(coupon.thickness / 2)) & coupon.draw_side()
    coupon.fill_region(ply, DRY_LABEL, coupon.rng.uniform(0.4, 0.65) + 0.13 * texture)
    return coupon.create_scan()


def _plant_open_void(coupon: _Coupon, *, at_corner: bool) -> PlantedScan:
    centers = (coupon.depths > 0) & (coupon.depths < 2)
    radius = coupon.draw_size(coupon.thickness / 2) + coupon.rng.uniform(0, 30)
    if at_corner:
        _, y, x = coupon.coordinates
        diagonal = np.where(centers, y * coupon.rng.choice([-1, 1]) + x * coupon.rng.choice([-1, 1]), -np.inf)
        centers = diagonal == diagonal.max()
    else:
        centers = (coupon.depths > 0) & (coupon.depths < radius)
    semi_axes = radius * coupon.rng.uniform(1, [1, 2, 4])
    coupon.fill_region(_is_in_ellipsoid(coupon.draw_frame(centers), semi_axes.tolist()), VOID_LABEL)
    return coupon.create_scan()


def _plant_porous_piece(coupon: _Coupon) -> PlantedScan:
    x = np.broadcast_to(coupon.coordinates[2] * coupon.rng.choice([-1, 1]), coupon.mask.shape)
    edge = np.quantile(x[coupon.mask], coupon.rng.uniform(0.65, 0.9))
    coupon.mask = coupon.mask & ((x > edge) | (x < edge - coupon.rng.uniform(4, 50)))
    piece = coupon.mask & (x > edge)
    fractions = coupon.rng.uniform(0.01, [0.2, 0.1]).tolist()
    attenuation, labels = generate_laminate(
        coupon.labels.shape, fractions[:1], fractions[1:], coupon.seed + 1
    )
    coupon.attenuation[piece], coupon.labels[piece] = attenuation[piece], labels[piece]
    coupon.settings = {"pieces": 2} if coupon.rng.integers(2) else {}
    return coupon.create_scan(worst_piece=piece)


def _plant_truncation(coupon: _Coupon) -> PlantedScan:
    """Zero the last slices, which hold a void."""
    first_z = coupon.rng.integers(len(coupon.mask) // 2, len(coupon.mask) - MIN_DEFECT_SIZE, endpoint=True)
    across, _, _ = coupon.draw_frame(coupon.mask, 0)
    coupon.labels[first_z:][(abs(across) < coupon.draw_size(coupon.thickness))[first_z:]] = VOID_LABEL
    scan = coupon.create_scan()
    scan.volume[first_z:] = 0
    return scan


def _plant_clipping(coupon: _Coupon) -> PlantedScan:
    fractions = coupon.rng.uniform(0, [0.08, 0.02]).tolist()
    coupon.attenuation, coupon.labels = generate_laminate(
        coupon.labels.shape, fractions[:1], fractions[1:], coupon.seed
    )
    scan = coupon.create_scan()
    scan.volume = scan.volume.clip(round(AIR_INTENSITY + CONTRAST * coupon.rng.uniform(0.2, 0.9)))
    return scan


def _plant_foreign_body(coupon: _Coupon) -> PlantedScan:
    interior = _get_interior(coupon, MIN_DEFECT_SIZE)
    half_sizes = [coupon.draw_size(coupon.thickness / 2) / 2, *coupon.rng.uniform(3, 40, 2)]
    frame = coupon.draw_frame(interior, float(coupon.rng.choice([1, 100])))
    body = np.logical_and.reduce([abs(axis) <= size for axis, size in zip(frame, half_sizes, strict=True)])
    coupon.fill_region(body, 0, coupon.rng.uniform(1.6, 3))
    return coupon.create_scan(has_foreign_body=True)


def _plant_artifact(coupon: _Coupon, name: str) -> PlantedScan:
    scan = coupon.create_scan()
    scan.volume = ARTIFACT_GENERATORS[name](scan.volume, coupon.rng.uniform(0.03, 0.4), coupon.rng)
    return scan


DEFECTS: dict[str, Callable[[_Coupon], PlantedScan]] = {
    "shallow delamination": _plant_shallow_delamination,
    "blister": _plant_blister,
    "enclosed void": _plant_enclosed_void,
    "wide delamination": partial(_plant_slab, is_partial=False, z_weight=0.3, max_thickness_ratio=0.5),
    "edge crack": partial(_plant_slab, is_partial=True, z_weight=0.3, max_thickness_ratio=0.5),
    "crack in the slice plane": partial(_plant_slab, is_partial=True, z_weight=50, max_thickness_ratio=0.15),
    "dry outer ply": _plant_dry_ply,
    "corner void": partial(_plant_open_void, at_corner=True),
    "open void": partial(_plant_open_void, at_corner=False),
    "porous piece": _plant_porous_piece,
    "half-written file": _plant_truncation,
    "clipped intensities": _plant_clipping,
    "foreign body": _plant_foreign_body,
    **{name: partial(_plant_artifact, name=name) for name in ARTIFACT_GENERATORS},
}


def generate_planted_scan(shape_name: str, defect_name: str | None, seed: int) -> PlantedScan:
    """Generate a small coupon of typically under 1% porosity, and plant a random defect in it.

    Parameters
    ----------
    shape_name
        A key of `PLAIN_SHAPES` or `SPECIAL_SHAPES`.
    defect_name
        A key of `DEFECTS`, or None for a sound coupon.
    seed
        The random seed.

    Returns
    -------
    PlantedScan
        The scan and its true porosity.
    """
    coupon = _Coupon(shape_name, seed)
    return coupon.create_scan() if defect_name is None else DEFECTS[defect_name](coupon)
