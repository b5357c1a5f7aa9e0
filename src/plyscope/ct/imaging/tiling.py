"""Division of images into tiles and windows."""

import math
from collections.abc import Callable
from itertools import pairwise, product
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from plyscope.core.schema import Record
from plyscope.ct.types import Array


class Tiling(Record):
    """The geometry of overlapping tiles, in pixels.

    Attributes
    ----------
    size
        The maximum side length of a tile's output.
    margin
        The additional input on each side of the output.
    size_divisor
        Tiles start at multiples of this.
    """

    size: int
    margin: int
    size_divisor: Annotated[int, Field(alias="multiple")]


class _TileSpan(NamedTuple):
    """The extent of a tile along one axis."""

    source: slice  # of the input, with the margins
    target: slice  # of the output
    crop: slice  # `target`, relative to `source`


def _compute_tile_spans(length: int, tiling: Tiling) -> list[_TileSpan]:
    if length <= tiling.size + 2 * tiling.margin:
        return [_TileSpan(slice(0, length), slice(0, length), slice(0, length))]
    divisor = tiling.size_divisor
    step = math.ceil(length / math.ceil(length / tiling.size) / divisor) * divisor
    margin = math.ceil(tiling.margin / divisor) * divisor
    spans = []
    for start, stop in pairwise([*range(0, length, step), length]):
        origin = max(start - margin, 0)
        crop = slice(start - origin, stop - origin)
        spans.append(_TileSpan(slice(origin, stop + margin), slice(start, stop), crop))
    return spans


def apply_tiled(function: Callable[[Array], Array], stacks: Array, tiling: Tiling) -> Array:
    """Apply a per-pixel function to a batch of slice stacks, one tile of the whole batch at a time.

    Parameters
    ----------
    function
        Maps (batch, slices, rows, columns) to (batch, rows, columns, ...).
    stacks
        (batch, slices, rows, columns).
    tiling
        The tiles. The output has no seams if the margin covers the receptive field of `function`.

    Returns
    -------
    Array
        (batch, rows, columns, ...). If one tile suffices, this is the output of `function`, not a copy.
    """
    batch_size, _, rows, columns = stacks.shape
    tiles = list(product(_compute_tile_spans(rows, tiling), _compute_tile_spans(columns, tiling)))
    if len(tiles) == 1:
        return function(stacks)
    output = None
    for y, x in tiles:
        tile_output = function(stacks[:, :, y.source, x.source])[:, y.crop, x.crop]
        if output is None:
            output = np.empty((batch_size, rows, columns, *tile_output.shape[3:]), tile_output.dtype)
        output[:, y.target, x.target] = tile_output
    assert output is not None
    return output


def split_into_windows(rows: slice, columns: slice, size_px: int) -> list[tuple[slice, ...]]:
    """Partition a rectangle into windows of nearly equal size.

    Parameters
    ----------
    rows, columns
        The rectangle. Both slices need a start and a stop.
    size_px
        The approximate side length of a window.

    Returns
    -------
    list of tuple
        The rows and columns of each window, in row-major order.

    Examples
    --------
    >>> [np.ones((10, 20))[window].shape for window in split_into_windows(slice(0, 10), slice(0, 20), 8)]
    [(10, 10), (10, 10)]
    """

    def split_span(span: slice) -> list[slice]:
        count = max(round((span.stop - span.start) / size_px), 1)
        boundaries = np.linspace(span.start, span.stop, count + 1).astype(int)
        return [slice(start, stop) for start, stop in pairwise(boundaries)]

    return list(product(split_span(rows), split_span(columns)))
