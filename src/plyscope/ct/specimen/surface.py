"""The specimen's surface as oriented points.

All lengths are in cells, and positions are (z, y, x) with the centres of cells at integers.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from plyscope.ct.types import Array, Mask

_SMOOTHING_RADIUS = 3.5
_NORMAL_WEIGHT = 4.5  # points whose normals are over 45° apart are never neighbours, so edges stay sharp
_MAX_NEIGHBOR_COUNT = 48
_MAX_POINT_COUNT = 12_000
_MIN_FIT_COSINE = 0.995
_MAX_DARK_FRACTION = 0.1
_RAY_STEP = 0.5
_MIN_STACK_DEPTH = 5


@dataclass(frozen=True)
class Surface:
    """Points on a surface: their (count, 3) `positions` and outward unit `normals`.

    A point `is_solid` if it lies on material, and not on the ball's path across a pore or a corner.
    Its `normal_spreads` entry is 1 less the length of its neighbours' mean normal: 0 on a plane.
    """

    positions: Array
    normals: Array
    is_solid: Mask
    normal_spreads: Array

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, index: Array | slice) -> "Surface":
        return Surface(
            self.positions[index], self.normals[index], self.is_solid[index], self.normal_spreads[index]
        )

    @property
    def face_indices(self) -> Array:
        """For each point, which of the six axis directions is nearest to its normal."""
        return np.asarray(np.hstack([self.normals, -self.normals]).argmax(axis=1))

    @property
    def cell_indices(self) -> tuple[Array, ...]:
        """The index of the cell that contains each point."""
        return tuple(np.rint(self.positions).astype(int).T)


def extract_surface(occupancy: Array, solid_fractions: Array, extent: Array) -> Surface:
    """Locate the surface of a body with sub-cell accuracy, and average out its roughness.

    Parameters
    ----------
    occupancy, solid_fractions
        The fraction of each cell that the body fills, and that is solid.
    extent
        The size of the scan along each axis. It starts at 0.5, after the grid's surrounding cells.

    Returns
    -------
    Surface
        Points in random order.
    """
    crossings = []
    for axis, step in enumerate(np.eye(3, dtype=int)):
        indices = np.argwhere(np.diff(occupancy > 0.5, axis=axis))
        first, second = occupancy[tuple(indices.T)], occupancy[tuple((indices + step).T)]
        crossings.append(indices + step * ((0.5 - first) / (second - first))[:, None])
    positions = np.random.default_rng(0).permutation(np.concatenate(crossings))
    # The surrounding cells bend a face that meets the border, but they give a single slice its depth.
    is_in_scan = ((positions >= 0.5) & (positions <= 0.5 + extent)) | (extent < _MIN_STACK_DEPTH) & [
        True,
        False,
        False,
    ]
    positions = positions[is_in_scan.all(axis=1)]
    if not len(positions):
        return Surface(positions, positions, np.zeros(0, bool), np.zeros(0))
    smoothed = ndimage.gaussian_filter(occupancy, 0.6, mode="nearest")
    normals = _normalize_rows(
        np.column_stack(
            [
                _interpolate(smoothed, positions - step) - _interpolate(smoothed, positions + step)
                for step in 0.7 * np.eye(3)
            ]
        )
    )
    is_solid = _interpolate(occupancy - solid_fractions, positions) < _MAX_DARK_FRACTION
    features = np.column_stack([positions, _NORMAL_WEIGHT * normals, 2 * _SMOOTHING_RADIUS * is_solid])
    distances, neighbors = KDTree(features).query(
        features[:_MAX_POINT_COUNT], _MAX_NEIGHBOR_COUNT, distance_upper_bound=_SMOOTHING_RADIUS
    )
    is_neighbor = np.isfinite(distances)[..., None]
    neighborhoods = np.vstack([features, np.zeros(7)])[:, :6].astype(np.float32)[neighbors]
    means = neighborhoods.sum(axis=1) / is_neighbor.sum(axis=1)
    # The gradient's direction is biased by a degree or two, unlike that of a plane through the neighbours.
    offsets = (neighborhoods[..., :3] - means[:, None, :3].astype(np.float32)) * is_neighbor
    fitted, normals = (
        np.linalg.eigh(offsets.swapaxes(1, 2) @ offsets)[1][..., 0],
        _normalize_rows(means[:, 3:]),
    )
    cosines = (fitted * normals).sum(axis=1, keepdims=True)
    normals = np.where(np.abs(cosines) > _MIN_FIT_COSINE, np.sign(cosines) * fitted, normals)
    return Surface(
        means[:, :3],
        normals,
        is_solid[:_MAX_POINT_COUNT],
        1 - np.linalg.norm(means[:, 3:], axis=1) / _NORMAL_WEIGHT,
    )


def measure_thickness(surface: Surface, occupancy: Array, extent: Array) -> tuple[Array, Mask]:
    """Measure the body's thickness behind each point, along its normal.

    Parameters
    ----------
    surface
        Points on the body's surface.
    occupancy, extent
        As for `extract_surface`.

    Returns
    -------
    thickness : Array
        The distance to the opposite face, or to the scan's border.
    is_truncated : Mask
        Whether the scan's border came first.
    """
    distances = np.arange(-2, np.linalg.norm(occupancy.shape), _RAY_STEP)
    rays = surface.positions[:, None] - distances[:, None] * surface.normals[:, None]
    values = _interpolate(occupancy, rays)
    border_distances = np.minimum(rays - 0.5, extent + 0.5 - rays)
    is_crossing = np.abs(surface.normals[:, None]) > 0.25  # a ray that grazes a border runs along it
    coverage = np.clip(np.where(is_crossing, border_distances, np.inf).min(axis=-1) + 0.5, 0, 1)
    has_ended = np.logical_or.accumulate((values * coverage < 0.02) & (distances > 0), axis=1)
    is_truncated = values[np.arange(len(rays)), has_ended.argmax(axis=1)] > 0.5
    return (values * coverage * ~has_ended).sum(axis=1) * _RAY_STEP, is_truncated


def _interpolate(field: Array, positions: Array) -> Array:
    return np.asarray(ndimage.map_coordinates(field, np.moveaxis(positions, -1, 0), order=1, mode="nearest"))


def _normalize_rows(vectors: Array) -> Array:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9))
