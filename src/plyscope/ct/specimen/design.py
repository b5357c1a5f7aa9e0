"""Cavities that are part of the design: those that the user stated, and patterns that suggest some."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from plyscope.ct.specimen.cells import dilate_cells, find_wide_space, propagate_cells, select_connected
from plyscope.ct.specimen.faces import ConvexRegion
from plyscope.ct.specimen.grid import BINS_PER_CELL, SOLID_DENSITY, DensityGrid
from plyscope.ct.types import Array, Mask

_MIN_WALL_BIN_COUNT = 12
_MIN_CAVITY_COUNT = 5
_TOLERANCE = 0.2  # for volumes and distances, relative to their medians
_MIN_VOLUME_FRACTION = 0.4  # of all cavities; the specimen's edges cut the others


@dataclass(frozen=True)
class DesignFeatures:
    """What the user stated about the part.

    Attributes
    ----------
    piece_count, hole_count
        The number of separate pieces, if stated, and of through holes.
    cavity_width
        The width from which a cavity is intended, in voxels along x; or None.
    spacing
        The relative size of a voxel along z, y and x.
    """

    piece_count: int | None = None
    hole_count: int = 0
    cavity_width: float | None = None
    spacing: tuple[float, float, float] = (1.0, 1.0, 1.0)


def find_intended_air(material: Mask, hull: ConvexRegion, width: float, spacing: tuple[float, ...]) -> Mask:
    """Find the air in the specimen's hull that a ball of the intended width reaches.

    Parameters
    ----------
    material
        The cells that a wall fills in good part.
    hull
        The specimen's convex hull.
    width
        The ball's diameter, in cells.
    spacing
        The relative size of a cell along z, y and x.

    Returns
    -------
    Mask
        The cells of the cavities, with their corners.
    """
    radius = max(width / 2 - 1.1, 0.5)  # the cavity's centre and its walls are both rounded to cells
    air = find_wide_space(material, radius, spacing, extend_border=False)
    air[air] = hull.compute_depths(np.argwhere(air)) > 0
    # Ever smaller balls advance into the corners, each by about its own size. So a crack loses little.
    while radius > 0.5:
        radius /= 2
        space = find_wide_space(material, radius, spacing, extend_border=False)
        air = propagate_cells(air, space, math.ceil(2 * radius))
    return air


def has_cavity_pattern(grid: DensityGrid, cavities: Mask) -> bool:
    """Check whether much of the cavities' volume is in cavities of one size and one spacing.

    Parameters
    ----------
    grid
        The densities.
    cavities
        The cells of the specimen's cavities that hold no material.

    Returns
    -------
    bool
        True if at least five cavities form such a pattern.
    """
    # The empty cells of one thin crack form regular steps, so cavities must be thick and have walls between.
    is_dark = dilate_cells(cavities) & (grid.count_densities(SOLID_DENSITY) < _MIN_WALL_BIN_COUNT)
    cores = ndimage.binary_opening(cavities, np.ones((1 + (len(cavities) > 3), 2, 2)))
    labels, count = ndimage.label(select_connected(is_dark & (grid.cell_volumes > 0), cores))
    if count < _MIN_CAVITY_COUNT:
        return False
    boxes = np.array(
        [[(bounds.start, bounds.stop) for bounds in box] for box in ndimage.find_objects(labels)]
    )
    labels = ndimage.maximum_filter(labels, 3)  # adds the cells on the walls
    indices = np.nonzero(labels)
    weights = (BINS_PER_CELL - grid.count_densities(SOLID_DENSITY)[indices]) * grid.cell_volumes[indices]
    volumes = np.bincount(labels[indices], weights)
    moments = np.column_stack([np.bincount(labels[indices], weights * axis) for axis in indices])
    return _have_equal_spans(boxes, volumes[1:], cavities.shape) or _are_evenly_spaced(volumes, moments)


def _have_equal_spans(boxes: Array, volumes: Array, grid_shape: tuple[int, ...]) -> bool:
    """Check for cavities that all start and end together, as the cells between two face sheets do.

    Unlike their volumes, this holds also where the specimen's edges cut most cells.
    """
    typical_box = np.median(boxes, axis=0)
    axis = np.diff(typical_box).argmax()
    if typical_box[axis, 0] <= 1 or typical_box[axis, 1] >= grid_shape[axis] - 1:
        return False
    is_like = (np.abs(boxes[:, axis] - typical_box[axis]) <= 1).all(axis=1)
    return bool(
        is_like.sum() >= _MIN_CAVITY_COUNT and volumes[is_like].sum() >= _MIN_VOLUME_FRACTION * volumes.sum()
    )


def _are_evenly_spaced(volumes: Array, moments: Array) -> bool:
    typical_volume = np.quantile(volumes, 0.6, weights=volumes, method="inverted_cdf")
    is_like = np.abs(volumes - typical_volume) <= _TOLERANCE * typical_volume
    if is_like.sum() < _MIN_CAVITY_COUNT or volumes[is_like].sum() < _MIN_VOLUME_FRACTION * volumes.sum():
        return False
    centroids = moments[is_like] / volumes[is_like, None]
    distances = KDTree(centroids).query(centroids, [2])[0]
    return bool(np.mean(np.abs(distances / np.median(distances) - 1) <= _TOLERANCE / 2) >= 0.8)
