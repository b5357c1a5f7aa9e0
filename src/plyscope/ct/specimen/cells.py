"""Binary morphology and connected components on the cells of a `DensityGrid`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from plyscope.ct.types import Array, Mask

FACE_STEPS = ((-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0), (0, 0, -1), (0, 0, 1))
_MAX_PADDING_CELLS = 8


class CellRegion(NamedTuple):
    """A connected set of cells: the index of its bounding `box` in the grid, and its `mask` in that box."""

    box: tuple[slice, ...]
    mask: Mask

    def add_to(self, grid_mask: Mask) -> None:
        """Set the region's cells in `grid_mask`."""
        grid_mask[self.box] |= self.mask

    def expand(self, shape: tuple[int, ...]) -> Mask:
        """Return the region as a mask of the whole grid, whose shape is `shape`."""
        grid_mask = np.zeros(shape, bool)
        self.add_to(grid_mask)
        return grid_mask


def find_regions(mask: Mask, margin: int = 0, seeds: Mask | None = None) -> Iterator[CellRegion]:
    """Yield the 6-connected components of `mask` that have a cell of `seeds`, in boxes with a `margin`."""
    labels, _ = ndimage.label(mask)
    boxes = ndimage.find_objects(labels)
    for label in np.unique(labels[mask if seeds is None else mask & seeds]):
        box = tuple(slice(max(bounds.start - margin, 0), bounds.stop + margin) for bounds in boxes[label - 1])
        yield CellRegion(box, labels[box] == label)


def select_connected(mask: Mask, seeds: Mask) -> Mask:
    """Return the 6-connected components of `mask` that have a cell of `seeds`."""
    labels, count = ndimage.label(mask)
    is_selected = np.zeros(count + 1, bool)
    is_selected[labels[seeds & mask]] = True
    return np.asarray(is_selected[labels])


def dilate_cells(mask: Mask, radius: int = 1) -> Mask:
    """Dilate `mask` with a cube of side ``2 * radius + 1``."""
    for axis in range(3):
        for _ in range(radius):
            mask = _dilate_along(mask, axis, mask.copy())
    return mask


def propagate_cells(seeds: Mask, allowed: Mask, step_count: int) -> Mask:
    """Add the cells of `allowed` that are up to `step_count` steps across faces from `seeds`."""
    for _ in range(step_count):
        dilated = seeds.copy()
        for axis in range(3):
            _dilate_along(seeds, axis, dilated)
        seeds = seeds | (dilated & allowed)
    return seeds


def _dilate_along(mask: Mask, axis: int, output: Mask) -> Mask:
    source, target = mask.swapaxes(0, axis), output.swapaxes(0, axis)
    target[1:] |= source[:-1]
    target[:-1] |= source[1:]
    return output


def compute_distances(mask: Mask, spacing: Sequence[float] | None = None) -> Array:
    """Return each cell's distance from the nearest cell of `mask`, or infinity if `mask` is empty."""
    if not mask.any():
        return np.full(mask.shape, np.inf)
    return np.asarray(ndimage.distance_transform_edt(~mask, spacing))


def find_wide_space(
    obstacles: Mask, radius: float, spacing: Sequence[float] | None = None, *, extend_border: bool = True
) -> Mask:
    """Find the cells that a ball can cover without touching an obstacle: a morphological opening.

    Parameters
    ----------
    obstacles
        The cells that the ball cannot enter.
    radius
        The ball's radius, in cells.
    spacing
        The relative size of a cell along z, y and x.
    extend_border
        Whether the obstacles continue beyond the grid. Otherwise there are none.

    Returns
    -------
    Mask
        The cells that the ball covers.
    """
    width = min(int(radius), _MAX_PADDING_CELLS)
    padded = np.pad(obstacles, width, "edge") if extend_border else np.pad(obstacles, width)
    if dilate_cells(padded, int(radius / np.sqrt(3) / max(spacing or [1]))).all():
        return np.zeros_like(obstacles)
    centers = compute_distances(padded, spacing) > radius
    return np.asarray(compute_distances(centers, spacing)[(slice(width, -width or None),) * 3] <= radius)
