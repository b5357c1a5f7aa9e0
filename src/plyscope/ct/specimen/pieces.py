"""The separate bodies of material in a scan, and the narrow gaps between them."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import ndimage, sparse

from plyscope.ct.imaging.run_length import find_overlapping_runs, find_runs, label_runs
from plyscope.ct.specimen.cells import dilate_cells, find_wide_space
from plyscope.ct.specimen.grid import BINS_PER_SIDE, SOLID_DENSITY, DensityGrid
from plyscope.ct.types import Array, Mask

MAX_PIECE_COUNT = 100
_MIN_PIECE_FRACTION = 0.005  # of all material; a smaller body is dust, a fibre or a grain


@dataclass(frozen=True)
class Pieces:
    """The pieces of a specimen, on the cells of its grid.

    Attributes
    ----------
    count
        The number of pieces.
    material
        The cells with material of a piece.
    indices
        For each cell the index of the nearest piece, from 0 for the largest; None if there is only one.
    gaps
        The cells in which two pieces face each other at close range.
    """

    count: int
    material: Mask
    indices: Array | None
    gaps: Mask


def find_pieces(grid: DensityGrid, material: Mask, ball_radius: float) -> Pieces:
    """Split the material into pieces that do not touch.

    Parameters
    ----------
    grid
        The densities.
    material
        The cells that hold material.
    ball_radius
        Half the width of the widest crack, in cells. A body in a piece's cracks and pores belongs to it.

    Returns
    -------
    Pieces
        The pieces.
    """
    body_masks = _find_bodies(grid, material)
    covered, piece_masks, claim_counts = np.zeros_like(material), [], np.zeros(grid.shape, np.uint8)
    for body in body_masks if len(body_masks) > 1 else ():
        if np.count_nonzero(body & ~covered) > 0.25 * np.count_nonzero(body):
            piece_masks.append(body)
            claim_counts += dilate_cells(body)
            covered |= ~find_wide_space(body, ball_radius)
    material = np.logical_or.reduce(body_masks) if body_masks else np.zeros_like(material)
    if len(piece_masks) < 2:
        return Pieces(1, material, None, np.zeros_like(material))
    indices = np.full(grid.shape, MAX_PIECE_COUNT, np.uint8)
    for index, mask in reversed(list(enumerate(piece_masks))):
        indices[mask] = index
    nearest = ndimage.distance_transform_edt(indices == MAX_PIECE_COUNT, None, False, True)
    gaps = (~find_wide_space(material, ball_radius) & ~covered) | (claim_counts > 1)
    return Pieces(len(piece_masks), material, indices[tuple(nearest)], gaps)


def _find_bodies(grid: DensityGrid, material: Mask) -> list[Mask]:
    """Return the cells of each large 6-connected body of solid bins, largest first."""
    _, rows, columns = grid.densities.shape
    padded = np.zeros((rows + 2, columns + 2), np.uint8)
    layer_runs, links, component_count = [], [np.empty((0, 2), np.int64)], 0
    previous_runs, previous_components = np.empty((0, 3), np.int64), np.empty(0, np.int64)
    for z, densities in enumerate(grid.densities):
        if z % BINS_PER_SIDE == 0:
            allowed = material[z // BINS_PER_SIDE].repeat(BINS_PER_SIDE, 1).repeat(BINS_PER_SIDE, 0)
        padded[1:-1, 1:-1] = (densities >= SOLID_DENSITY) & allowed
        runs = find_runs(padded)
        components, count = label_runs(runs, columns + 2, 0)
        components, component_count = components + component_count, component_count + count
        pairs = find_overlapping_runs(runs, previous_runs, 0, 0)
        layer_links = np.column_stack([components[pairs[:, 0]], previous_components[pairs[:, 1]]])
        links.append(layer_links[np.diff(layer_links, axis=0, prepend=-1).any(axis=1)])
        layer_runs.append(np.column_stack([runs[:, :2], components]).astype(np.int32))
        previous_runs, previous_components = runs, components
    edges = np.concatenate(links).T
    graph = sparse.coo_array((np.ones(edges.shape[1], bool), edges), (component_count,) * 2)
    body_count, body_ids = sparse.csgraph.connected_components(graph, directed=False)
    volumes = np.zeros(body_count)
    for runs in layer_runs:
        np.add.at(volumes, body_ids[runs[:, 2]], (runs[:, 1] - runs[:, 0]).astype(float))
    order = np.argsort(-volumes)[:MAX_PIECE_COUNT]
    order = order[volumes[order] >= _MIN_PIECE_FRACTION * np.sum(volumes)]
    ranks = np.full(body_count, -1)
    ranks[order] = np.arange(len(order))
    masks = np.zeros((len(order), *grid.shape), bool)
    for z, runs in enumerate(layer_runs):
        _paint_runs(masks, z // BINS_PER_SIDE, runs, ranks[body_ids[runs[:, 2]]], columns + 2)
    return list(masks)


@numba.njit(cache=True, nogil=True)
def _paint_runs(masks: Mask, cell_z: int, runs: Array, ranks: Array, padded_width: int) -> None:
    """Set the cells of each run in the mask of its body, unless the body's rank is -1."""
    for index in range(len(runs)):
        if ranks[index] >= 0:
            y, x = divmod(runs[index, 0] - padded_width - 1, padded_width)
            last_x = x + runs[index, 1] - runs[index, 0] - 1
            masks[ranks[index], cell_z, y // 4, x // 4 : last_x // 4 + 1] = True
