"""The intensity level and the noise of the material and of the air in one slice."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from plyscope.ct.imaging.histogram import estimate_mode
from plyscope.ct.types import Array, Mask

_CELL_SIZE_PX = 3
_MAX_CELL_COUNT = 1600
_MIN_CELL_COUNT = 40


@dataclass(frozen=True)
class RegionLevels:
    """Statistics of the 3 × 3 cells in a region, in the scan's intensity unit.

    Attributes
    ----------
    level
        The mode of the cells' means.
    low, high
        Their 10% and 98% quantiles.
    spread
        Their standard deviation, estimated from the 50% above the mode that are nearest to it.
    noise
        The median standard deviation within a cell.
    cell_count
        The number of cells.
    """

    level: float
    low: float
    high: float
    spread: float
    noise: float
    cell_count: int


@dataclass(frozen=True)
class SliceLevels:
    """The statistics of a slice's `material` and of its `air`, which is None if too little is visible."""

    material: RegionLevels
    air: RegionLevels | None


def measure_levels(image: Array, mask: Mask | None, *, borders_air: bool) -> SliceLevels | None:
    """Measure the levels of a slice on a grid of cells. Constant cells are ignored.

    Parameters
    ----------
    image
        (rows, columns) intensities.
    mask
        The specimen, or None if it fills the slice.
    borders_air
        Whether the pixels outside `mask` are air.

    Returns
    -------
    SliceLevels or None
        None if too few cells lie in the specimen.
    """
    indices = _get_cell_indices(image.shape)
    cells = image.take(indices).astype(float)
    means = cells.mean(axis=0)
    variances = np.square(cells - means).mean(axis=0)
    coverage = np.ones(len(means)) if mask is None else mask.take(indices).mean(axis=0)
    is_valid = (cells != cells[0]).any(axis=0)
    is_material, is_air = is_valid & (coverage == 1), is_valid & (coverage == 0) & borders_air
    material = _summarize_cells(means[is_material], variances[is_material])
    return SliceLevels(material, _summarize_cells(means[is_air], variances[is_air])) if material else None


@lru_cache(maxsize=4)
def _get_cell_indices(shape: tuple[int, ...]) -> Array:
    """Return the (9, cells) flat indices of the cells' pixels, on a lattice that cannot alias with plies."""
    row_count, column_count = (max(size - _CELL_SIZE_PX + 1, 0) for size in shape)
    count = min(row_count * column_count // _CELL_SIZE_PX**2, _MAX_CELL_COUNT)
    y = np.arange(count) * row_count // max(count, 1)
    x = (np.arange(count) * (np.sqrt(5) - 1) / 2 % 1 * column_count).astype(int)
    dy, dx = np.indices((_CELL_SIZE_PX, _CELL_SIZE_PX)).reshape(2, -1, 1)
    return np.asarray((y + dy) * shape[1] + x + dx)


def _summarize_cells(means: Array, variances: Array) -> RegionLevels | None:
    if (count := len(means)) < _MIN_CELL_COUNT:
        return None
    means = np.sort(means)
    level = estimate_mode(means, 0.5)
    upper_median = means[min((int(np.searchsorted(means, level)) + count) // 2, count - 1)]
    noise = np.sqrt(np.partition(variances, count // 2)[count // 2])
    low, high = means[count // 10], means[int(0.98 * count)]
    return RegionLevels(
        level, float(low), float(high), float(upper_median - level) / 0.6745, float(noise), count
    )
