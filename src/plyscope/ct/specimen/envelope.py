"""The specimen's envelope at the resolution of bins: its material, and all that the material encloses."""

import numba
import numpy as np

from plyscope.ct.specimen.cells import FACE_STEPS, dilate_cells
from plyscope.ct.specimen.faces import ConvexRegion
from plyscope.ct.specimen.grid import (
    BINS_PER_CELL,
    BINS_PER_SIDE,
    MIN_MATERIAL_DENSITY,
    SOLID_DENSITY,
    DensityGrid,
    count_bins,
    split_into_cells,
)
from plyscope.ct.types import Array, Mask

_POROUS_DENSITY = 80  # a bin below it may be labelled as porous
_FACE_INSET = 0.1  # in cells; a plane rests on the highest points of its face
_MAX_FLOOD_STEPS = 8  # in bins. No air in a cell that a plane cuts is further from a cell of air.
_BIN_OFFSETS = (np.moveaxis(np.indices((BINS_PER_SIDE,) * 3), 0, -1) + 0.5) / BINS_PER_SIDE - 0.5


class Envelope:
    """The bins that lie in the specimen, given the cells that hold none of it.

    The surroundings are flooded from those cells into their neighbours, up to the material. The flood
    advances by at most one cell, so a crack stays inside although it is open, and so does a cavity under
    a skin that is thinner than a cell.

    Parameters
    ----------
    grid
        The densities.
    outside
        The cells that hold no specimen.
    near_faint
        The cells in which a faint material, such as a holder's, is flooded too.
    gaps
        The cells in which only the solid bins are specimen.

    Attributes
    ----------
    bins
        Whether each bin lies in the specimen.
    """

    def __init__(self, grid: DensityGrid, outside: Mask, near_faint: Mask, gaps: Mask) -> None:
        self.bins = (~outside).repeat(BINS_PER_SIDE, 2).repeat(BINS_PER_SIDE, 1).repeat(BINS_PER_SIDE, 0)
        _flood_boundary_cells(self.bins, grid.densities, dilate_cells(outside) & ~outside, near_faint)
        self._cell_bins, self._cell_densities = split_into_cells(self.bins), split_into_cells(grid.densities)
        self._cell_bins[gaps] &= self._cell_densities[gaps] >= SOLID_DENSITY

    def compute_occupancy(self) -> Array:
        """Return the fraction of each cell that the specimen fills."""
        return np.asarray(count_bins(self.bins.view(np.uint8), 1, 1) / np.float32(BINS_PER_CELL))

    def compute_porous_fractions(self, cells: Mask, box: tuple[slice, ...] = ()) -> Array:
        """Return, for the `cells` of a `box`, the fraction of bins that may be labelled as porous."""
        is_porous = (self._cell_densities[box][cells] < _POROUS_DENSITY) & self._cell_bins[box][cells]
        return np.asarray(is_porous.mean(axis=(1, 2, 3)))

    def fill_to_faces(self, cells: Mask, faces: ConvexRegion) -> None:
        """Add the bins of `cells` that lie behind the `faces`."""
        depths = faces.compute_cell_depths(cells)
        self._cell_bins[depths > 1] = True
        indices = np.argwhere(np.abs(depths) <= 1)
        self._cell_bins[tuple(indices.T)] |= _find_bins_behind(faces, indices)

    def trim_to_hull(self, cells: Mask, hull: ConvexRegion) -> None:
        """Remove the bins of `cells` that are not solid, and lie beyond the `hull`."""
        indices = np.argwhere(hull.compute_cell_depths(cells) <= 1)
        is_solid = self._cell_densities[tuple(indices.T)] >= SOLID_DENSITY
        self._cell_bins[tuple(indices.T)] &= is_solid | _find_bins_behind(hull, indices)


def _find_bins_behind(region: ConvexRegion, indices: Array) -> Mask:
    """Return (cells, 4, 4, 4) flags. The depth is linear within a cell, except at an edge."""
    gradients = np.column_stack(
        [
            region.compute_depths(indices + step) - region.compute_depths(indices - step)
            for step in 0.5 * np.eye(3)
        ]
    )
    depths = region.compute_depths(indices)[:, None, None, None] + np.tensordot(
        gradients, _BIN_OFFSETS, (1, 3)
    )
    return np.asarray(depths > _FACE_INSET)


@numba.njit(cache=True, nogil=True)
def _flood_boundary_cells(envelope: Mask, densities: Array, boundary: Mask, near_faint: Mask) -> None:
    """Clear the bins of the `boundary` cells that a breadth-first search reaches from outside."""
    depth, rows, columns = envelope.shape
    queue, count = np.empty((64 * np.count_nonzero(boundary), 3), np.int16), 0

    def is_passable(z: int, y: int, x: int) -> bool:
        threshold = MIN_MATERIAL_DENSITY if near_faint[z >> 2, y >> 2, x >> 2] else SOLID_DENSITY
        return bool(densities[z, y, x] < threshold)

    def is_in_grid(z: int, y: int, x: int) -> bool:
        return 0 <= z < depth and 0 <= y < rows and 0 <= x < columns

    for cell_z, cell_y, cell_x in np.argwhere(boundary):
        for dz, dy, dx in FACE_STEPS:
            z, y, x = 4 * (cell_z + dz), 4 * (cell_y + dy), 4 * (cell_x + dx)
            if is_in_grid(z, y, x) and not (envelope[z, y, x] or boundary[z >> 2, y >> 2, x >> 2]):
                for i, j in np.ndindex(4, 4):
                    z = 4 * cell_z + (3 * (dz > 0) if dz else i)
                    y = 4 * cell_y + (3 * (dy > 0) if dy else i if dz else j)
                    x = 4 * cell_x + (3 * (dx > 0) if dx else j)
                    if envelope[z, y, x] and is_passable(z, y, x):
                        envelope[z, y, x] = False
                        queue[count, 0], queue[count, 1], queue[count, 2] = z, y, x
                        count += 1
    start = 0
    for _ in range(_MAX_FLOOD_STEPS - 1):
        stop = count
        for index in range(start, stop):
            for dz, dy, dx in FACE_STEPS:
                z, y, x = queue[index, 0] + dz, queue[index, 1] + dy, queue[index, 2] + dx
                is_candidate = is_in_grid(z, y, x) and envelope[z, y, x] and boundary[z >> 2, y >> 2, x >> 2]
                if is_candidate and is_passable(z, y, x):
                    envelope[z, y, x] = False
                    queue[count, 0], queue[count, 1], queue[count, 2] = z, y, x
                    count += 1
        start = stop
