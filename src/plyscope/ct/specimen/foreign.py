"""Material of another density than the specimen's: a holder, or a dry ply or foreign body on the surface."""

import numba
import numpy as np
from scipy import ndimage

from plyscope.ct.specimen.cells import FACE_STEPS, dilate_cells, select_connected
from plyscope.ct.specimen.grid import (
    BINS_PER_CELL,
    BINS_PER_SIDE,
    MIN_DENSE_DENSITY,
    MIN_FAINT_DENSITY,
    MIN_MATERIAL_DENSITY,
    SOLID_DENSITY,
    DensityGrid,
)
from plyscope.ct.types import Array, Mask

_BINS_PER_LAYER = BINS_PER_SIDE**2
_MIN_SOLID_BIN_COUNT = 3  # fewer in a cell may be noise
_MIN_BULK_BIN_COUNT = 32
_RIM_BIN_COUNT = 2  # the network does not label the rim from its own intensities
_MIN_HOLDER_FRACTION = 0.03  # of the solid cells. A smaller dense body is an inclusion.
_EDGE_WIDTH_RANGE = 1.0, 2.5  # in bins: the width over which a blurred edge is faint
_MIN_LAYER_TO_EDGE_RATIO = 1.45
# How faint each density is. The sum of this parabola across an edge does not depend on where the bins lie.
_FAINTNESS = np.clip(1 - ((np.arange(256) - 50) / 40) ** 2, 0, 1)


def find_material_cells(grid: DensityGrid) -> tuple[Mask, Mask]:
    """Find the cells that hold the specimen's material, however little of it.

    Parameters
    ----------
    grid
        The densities.

    Returns
    -------
    material : Mask
        The cells with solid bins, other than those of a faint bulk or of a large dense body.
    near_faint : Mask
        The cells in and next to a faint bulk.
    """
    material = grid.count_densities(SOLID_DENSITY) >= _MIN_SOLID_BIN_COUNT
    # A thin skin is faint too, but in one layer of cells only.
    is_faint = _count_faint_bins(grid) >= _MIN_BULK_BIN_COUNT
    near_faint = dilate_cells(ndimage.binary_opening(is_faint, np.ones((2, 2, 2))))
    labels, _ = ndimage.label(grid.count_densities(MIN_DENSE_DENSITY) >= _MIN_BULK_BIN_COUNT)
    is_holder = np.bincount(labels.ravel()) >= _MIN_HOLDER_FRACTION * np.count_nonzero(material)
    is_holder[0] = False
    # The blurred edge of a dense body passes through the material's density, in up to one layer of bins.
    min_counts = np.where(dilate_cells(is_holder[labels]), 1.5, 0.75 * near_faint) * _BINS_PER_LAYER
    if min_counts.any():
        material &= grid.count_densities(MIN_MATERIAL_DENSITY, MIN_DENSE_DENSITY - 1) >= min_counts
    return material, near_faint


def measure_excluded_material(grid: DensityGrid, envelope: Mask, occupancy: Array) -> tuple[Array, Array]:
    """Measure the material outside the specimen that touches it, or that has its density.

    Parameters
    ----------
    grid
        The densities.
    envelope, occupancy
        Whether each bin lies in the specimen, and the fraction of each cell that does.

    Returns
    -------
    faint, dense : Array
        For each cell, the number of such voxels that are at most as dense as the specimen, and denser.
    """
    touches_specimen = dilate_cells(occupancy > 0)
    counts = _count_faint_bins(grid) * (occupancy < 1) * np.float32(1)
    weights, face_counts = counts.copy(), np.zeros((3, *grid.shape), np.float32)
    _measure_rim(
        grid.densities, envelope, dilate_cells(occupancy < 1) & (occupancy > 0), weights, face_counts
    )
    areas = np.linalg.norm(face_counts, axis=0) * (grid.cell_volumes > 0)
    mean_weights, mean_areas = (
        ndimage.uniform_filter(values * grid.cell_volumes, 3) for values in (weights, areas)
    )
    # Every blurred edge is faint. A layer of another material is faint over a greater width.
    on_surface = areas >= _BINS_PER_LAYER / 2
    widths = mean_weights[on_surface] / mean_areas[on_surface]
    edge_width = np.clip(np.quantile(widths, 0.3) if len(widths) else 0, *_EDGE_WIDTH_RANGE)
    is_layer = (counts >= _MIN_BULK_BIN_COUNT) & (occupancy == 0)
    is_layer[on_surface] = widths > _MIN_LAYER_TO_EDGE_RATIO * edge_width
    layer = select_connected(dilate_cells(is_layer), touches_specimen)
    faint_counts = np.maximum(counts, weights) * layer

    dense_counts = grid.count_densities(MIN_DENSE_DENSITY) * (occupancy == 0)
    is_dense = dense_counts >= _MIN_SOLID_BIN_COUNT
    solid_counts = grid.count_densities(MIN_MATERIAL_DENSITY) * ((occupancy == 0) & ~dilate_cells(is_dense))
    faint_counts += solid_counts * (solid_counts >= _MIN_SOLID_BIN_COUNT)
    dense_counts *= select_connected(is_dense, touches_specimen)
    bin_volumes = grid.cell_volumes / BINS_PER_CELL
    return faint_counts * bin_volumes, dense_counts * bin_volumes


def _count_faint_bins(grid: DensityGrid) -> Array:
    return grid.count_densities(MIN_FAINT_DENSITY, MIN_MATERIAL_DENSITY - 1)


@numba.njit(cache=True, nogil=True)
def _measure_rim(densities: Array, envelope: Mask, cells: Mask, weights: Array, face_counts: Array) -> None:
    """Sum in each of `cells` the faintness outside and in the rim, and count the outline's faces per axis."""
    depth, rows, columns = envelope.shape

    def get_index(z: int, y: int, x: int, step: tuple[int, int, int], distance: int) -> tuple[int, int, int]:
        z, y, x = z + distance * step[0], y + distance * step[1], x + distance * step[2]
        return min(max(z, 0), depth - 1), min(max(y, 0), rows - 1), min(max(x, 0), columns - 1)

    for cell_z, cell_y, cell_x in np.argwhere(cells):
        weight = 0.0
        for offset_z, offset_y, offset_x in np.ndindex(4, 4, 4):
            z, y, x = 4 * cell_z + offset_z, 4 * cell_y + offset_y, 4 * cell_x + offset_x
            is_hidden, faintness = not envelope[z, y, x], _FAINTNESS[densities[z, y, x]]
            for step_index in range(6 * envelope[z, y, x]):
                step = FACE_STEPS[step_index]
                face_counts[step_index // 2, cell_z, cell_y, cell_x] += not envelope[
                    get_index(z, y, x, step, 1)
                ]
                # The rim is labelled like the core behind it, so a pore that reaches the core is not hidden.
                if faintness and not envelope[get_index(z, y, x, step, _RIM_BIN_COUNT)]:
                    is_hidden |= (
                        densities[get_index(z, y, x, step, -_RIM_BIN_COUNT - 1)] >= MIN_MATERIAL_DENSITY
                    )
            weight += faintness * is_hidden
        weights[cell_z, cell_y, cell_x] = weight
