"""Binary morphology on one slice.

These operations run on every slice of a scan, so they are compiled, and do per-pixel work only at the edges
of a mask. Their loops go over whole shifted rows, which is the form that the compiler vectorizes.
"""

from functools import cache

import numba
import numpy as np

from plyscope.ct.imaging.run_length import find_nonzero_indices
from plyscope.ct.types import Array, Mask


@numba.njit(cache=True, nogil=True)
def _or_in_place(target: Mask, source: Mask) -> None:
    for i in range(len(target)):
        target[i] |= source[i]


@numba.njit(cache=True, nogil=True)
def dilate_mask(mask: Mask, radius: int) -> Mask:
    """Dilate a mask with a square.

    Parameters
    ----------
    mask
        (rows, columns).
    radius
        In pixels. The square's side is ``2 * radius + 1``.

    Returns
    -------
    Mask
        The dilated mask.
    """
    rows, columns = mask.shape
    padded = np.zeros((rows + 2 * radius, columns + 2 * radius), np.bool_)
    for y in range(rows):
        _or_in_place(padded[y + radius, radius : radius + columns], mask[y])
    flat = padded.ravel()
    for stride in (1, padded.shape[1]):
        extent = 1
        while extent <= 2 * radius:
            step = min(extent, 2 * radius + 1 - extent)
            _or_in_place(flat[: -step * stride], flat[step * stride :].copy())
            extent += step
    dilated = np.zeros((rows, columns), np.bool_)
    for y in range(rows):
        _or_in_place(dilated[y], padded[y])
    return dilated


def compute_interior_mask(mask: Mask, depth: int) -> Mask:
    """Erode a mask with a square. The image border does not erode it.

    Parameters
    ----------
    mask
        (rows, columns).
    depth
        The radius of the square, in pixels.

    Returns
    -------
    Mask
        The eroded mask; `mask` itself if `depth` is 0.
    """
    return ~dilate_mask(~mask, depth) if depth else mask


@numba.njit(cache=True, nogil=True)
def erode_mask(mask: Mask, radius_y: float, radius_x: float) -> Mask:
    """Erode a mask with an ellipse. The image border does not erode it.

    Parameters
    ----------
    mask
        (rows, columns).
    radius_y, radius_x
        The semi-axes, in pixels.

    Returns
    -------
    Mask
        The eroded mask.
    """
    rows, columns = mask.shape
    outer_boundary = np.zeros((rows, columns), np.bool_)
    for y in range(rows):
        boundary_row, mask_row = outer_boundary[y], mask[y]
        _or_in_place(boundary_row, mask[max(y - 1, 0)])
        _or_in_place(boundary_row, mask[min(y + 1, rows - 1)])
        _or_in_place(boundary_row[1:], mask_row)
        _or_in_place(boundary_row[:-1], mask_row[1:])
        for x in range(columns):
            boundary_row[x] &= not mask_row[x]
    eroded, max_dy = mask.copy(), int(radius_y)
    half_widths = (radius_x * np.sqrt(1 - (np.arange(-max_dy, max_dy + 1) / radius_y) ** 2)).astype(np.int64)
    for index in find_nonzero_indices(outer_boundary):
        y, x = divmod(index, columns)
        for neighbor_y in range(max(y - max_dy, 0), min(y + max_dy + 1, rows)):
            half_width = half_widths[neighbor_y - y + max_dy]
            for neighbor_x in range(max(x - half_width, 0), min(x + half_width + 1, columns)):
                eroded[neighbor_y, neighbor_x] = False
    return eroded


def fill_from_nearest(values: Array, source_mask: Mask, target_mask: Mask, radius: int) -> None:
    """Give each target pixel the value of the nearest source pixel.

    Parameters
    ----------
    values
        (rows, columns); modified in place. Pixels that are neither sources nor filled become 0.
    source_mask
        The pixels that keep their values.
    target_mask
        The pixels to fill.
    radius
        The radius of the square that is searched for a source, in pixels.
    """
    values *= source_mask
    target_indices = find_nonzero_indices(target_mask > source_mask)
    _copy_nearest(values, source_mask, target_indices, *_get_search_offsets(radius))


@cache
def _get_search_offsets(radius: int) -> tuple[Array, Array]:
    """Return the (dy, dx) offsets by ascending distance, and where to resume the search after each.

    An adjacent pixel's nearest source is at most one pixel nearer, so its search skips shorter offsets.
    """
    offsets = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T
    offsets = offsets[np.argsort((offsets**2).sum(axis=1), kind="stable")]
    distances = np.hypot(*offsets.T)
    return offsets, np.searchsorted(distances, np.minimum(distances, radius + 1) - 1.001)


@numba.njit(cache=True, nogil=True)
def _copy_nearest(
    values: Array, source_mask: Mask, target_indices: Array, offsets: Array, resume_indices: Array
) -> None:
    rows, columns = values.shape
    # At x + 1: the last row that was filled in column x, and where its neighbours start their search.
    last_rows, starts = np.full(columns + 1, -2), np.zeros(columns + 1, np.int64)
    for index in target_indices:
        y, x = divmod(index, columns)
        start = max(starts[x + 1] * (last_rows[x + 1] == y - 1), starts[x] * (last_rows[x] == y))
        for i in range(start, len(offsets)):
            source_y, source_x = y + offsets[i, 0], x + offsets[i, 1]
            if 0 <= source_y < rows and 0 <= source_x < columns and source_mask[source_y, source_x]:
                values[y, x] = values[source_y, source_x]
                last_rows[x + 1], starts[x + 1] = y, resume_indices[i]
                break
