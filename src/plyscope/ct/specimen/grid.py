"""A downsampled copy of the whole scan, on which the specimen is found in 3D.

The grid has two resolutions. A *bin* is a cube of voxels, and stores their mean density: 0 for air and 100
for the material. A *cell* is a cube of 4 × 4 × 4 bins. One layer of cells surrounds the scan and replicates
its border, so that even a thin strip of air along the border has cells of its own.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numba
import numpy as np

from plyscope.core.execution.threads import map_in_order
from plyscope.ct.findings import VoxelBox
from plyscope.ct.specimen.levels import IntensityLevels, average_blocks
from plyscope.ct.types import Array, Mask
from plyscope.ct.volume import Scan

BINS_PER_SIDE = 4
BINS_PER_CELL = BINS_PER_SIDE**3
MATERIAL_DENSITY = 100
MIN_FAINT_DENSITY, MIN_MATERIAL_DENSITY, MIN_DENSE_DENSITY = 25, 75, 130
SOLID_DENSITY = 45  # just under half, which a blurred skin of two voxels still reaches
_MAX_UNBINNED_VOXELS = 12_000_000
_MAX_BIN_COUNT, _MAX_BINS_PER_PIXEL = 72_000_000, 32  # the greater applies; neither depends on the slices
_MAX_BIN_NOISE = 0.115  # the standard deviation, as a fraction of the contrast
_MIN_BINS_PER_SIDE = 16


@dataclass(frozen=True)
class DensityGrid:
    """The densities of a range of slices.

    Attributes
    ----------
    densities
        uint8, one per bin. Each axis has a multiple of `BINS_PER_SIDE` bins.
    bin_size
        The side of a bin, in voxels.
    slices
        The slices that the grid covers.
    slice_shape
        Their (rows, columns).
    """

    densities: Array
    bin_size: int
    slices: range
    slice_shape: tuple[int, int]

    @property
    def cell_size(self) -> int:
        """The side of a cell, in voxels."""
        return self.bin_size * BINS_PER_SIDE

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of cells along z, y and x."""
        return tuple(length // BINS_PER_SIDE for length in self.densities.shape)

    @property
    def extent(self) -> Array:
        """The size of the covered slices along z, y and x, in cells."""
        return np.asarray(np.divide([len(self.slices), *self.slice_shape], self.cell_size))

    @cached_property
    def cell_volumes(self) -> Array:
        """The number of the scan's voxels in each cell, which is 0 in the surrounding layer."""
        lengths = [
            np.bincount(np.arange(length) // self.cell_size + 1, minlength=cell_count).astype(np.float32)
            for length, cell_count in zip((len(self.slices), *self.slice_shape), self.shape, strict=True)
        ]
        return np.asarray(reduce(np.multiply.outer, lengths))

    def count_densities(self, low: int, high: int = 255) -> Array:
        """Count each cell's bins with a density from `low` to `high`, inclusive."""
        return np.asarray(count_bins(self.densities, low, high))

    def create_cell_map(self, values: Array) -> "CellMap":
        """Make `values`, which has one entry per cell, addressable by the scan's voxels."""
        return CellMap(values, self.cell_size, self.slices.start)

    def get_voxel_box(self, cells: tuple[slice, ...]) -> VoxelBox:
        """Convert ranges of cells along z, y and x to a box that is not empty and lies in the scan."""
        lengths = np.array([len(self.slices), *self.slice_shape])
        start, stop = (np.array([(bounds.start, bounds.stop) for bounds in cells]).T - 1) * self.cell_size
        start = np.clip(start, 0, lengths - 1)
        stop, offset = np.clip(stop, start + 1, lengths), [self.slices.start, 0, 0]
        return VoxelBox(start=tuple((start + offset).tolist()), stop=tuple((stop + offset).tolist()))


@dataclass(frozen=True)
class CellMap:
    """One of `values` for each cell of a grid that starts at the slice `first_slice`."""

    values: Array
    cell_size: int
    first_slice: int

    def sample_voxels(self, z: Array, y: Array, x: Array) -> Array:
        """Return the values at all combinations of the 1-D voxel indices, with shape (z, y, x)."""
        values = self.values
        for axis, indices in enumerate((z - self.first_slice, y, x)):
            values = values.take(indices // self.cell_size + 1, axis, mode="clip")
        return values


def choose_bin_size(shape: tuple[int, int, int], probe_images: list[Array], levels: IntensityLevels) -> int:
    """Choose the smallest bin that keeps the grid within its memory limit, and a bin's noise low.

    Parameters
    ----------
    shape
        The (slices, rows, columns) to cover.
    probe_images
        A few of the slices.
    levels
        The intensities of air and material.

    Returns
    -------
    int
        The side of a bin, in voxels.
    """
    size = 1 if math.prod(_compute_grid_shape(shape, 1)) <= _MAX_UNBINNED_VOXELS else 2
    max_bin_count = max(_MAX_BIN_COUNT, _MAX_BINS_PER_PIXEL * shape[1] * shape[2])
    while math.prod(_compute_grid_shape(shape, size)) > max_bin_count:
        size += 1
    image, max_noise = probe_images[len(probe_images) // 2], _MAX_BIN_NOISE * (levels.material - levels.air)
    while min(shape[1:]) >= _MIN_BINS_PER_SIDE * (size + 1) and _estimate_noise(image, size) > max_noise:
        size += 1
    return size


def _estimate_noise(image: Array, bin_size: int) -> float:
    """Return the standard deviation of a slice's bins, from the differences of bins that do not touch.

    A low quantile of them is little affected by edges.
    """
    bins = average_blocks(image, bin_size)[::3]
    differences = np.abs(bins[:, 2:] - bins[:, :-2])
    return 2.8 * float(np.quantile(differences[differences > 0], 0.2)) if differences.any() else 0.0


def _compute_grid_shape(shape: tuple[int, ...], bin_size: int) -> list[int]:
    return [(math.ceil(length / (bin_size * BINS_PER_SIDE)) + 2) * BINS_PER_SIDE for length in shape]


def build_density_grid(
    scan: Scan,
    slices: range,
    levels: IntensityLevels,
    bin_size: int,
    get_region: Callable[[int], Mask | None] | None = None,
) -> DensityGrid:
    """Read each slice once, and downsample it.

    Parameters
    ----------
    scan
        The scan.
    slices
        The slices to cover. A constant slice takes the densities of its neighbours.
    levels
        The intensities of air and material.
    bin_size
        The side of a bin, in voxels.
    get_region
        Returns the mask of a slice's pixels that may be specimen. The others become air.

    Returns
    -------
    DensityGrid
        The grid.
    """
    _, rows, columns = scan.shape
    densities = np.zeros(_compute_grid_shape((len(slices), rows, columns), bin_size), np.uint8)
    layer_count, margin = math.ceil(len(slices) / bin_size), BINS_PER_SIDE
    padding = math.nan if levels.padding is None else levels.padding

    def fill_layer(index: int) -> bool:
        sums = np.zeros([math.ceil(length / bin_size) for length in (rows, columns)], np.float32)
        slice_count = 0
        for z in slices[index * bin_size : (index + 1) * bin_size]:
            image = scan[z]
            if image[rows // 2].min() < image[rows // 2].max() or image.min() < image.max():
                if get_region and (region := get_region(z)) is not None:
                    image = np.where(region, image, levels.air)
                _add_to_bins(
                    np.ascontiguousarray(image, np.float32 if image.dtype == np.float16 else None),
                    levels.air,
                    padding,
                    bin_size,
                    sums,
                )
                slice_count += 1
        sums *= MATERIAL_DENSITY / ((levels.material - levels.air) * max(slice_count, 1) * bin_size**2)
        layer = np.clip(sums + 0.5, 0, 255).astype(np.uint8)
        widths = [
            (margin, total - margin - length)
            for total, length in zip(densities.shape[1:], sums.shape, strict=True)
        ]
        densities[margin + index] = np.pad(layer, widths, "edge")
        return slice_count > 0

    has_data = list(map_in_order(fill_layer, layer_count, layer_count))
    densities[:margin] = densities[margin]
    for index in range(margin + 1, len(densities)):
        if index >= margin + layer_count or not has_data[index - margin]:
            densities[index] = densities[index - 1]
    return DensityGrid(densities, bin_size, slices, (rows, columns))


@numba.njit(cache=True, nogil=True)
def _add_to_bins(image: Array, air: float, padding: float, bin_size: int, sums: Array) -> None:
    """Add each pixel's intensity above `air` to its bin. A partial bin replicates the image's edge."""
    rows, columns = image.shape
    row_sums, air_level = np.empty(sums.shape[1] * bin_size, np.float32), np.float32(air)
    for bin_y in range(len(sums)):
        row_sums[:] = 0
        for y in range(bin_y * bin_size, (bin_y + 1) * bin_size):
            row = image[min(y, rows - 1)]
            for x in range(columns):
                row_sums[x] += (np.float32(row[x]) - air_level) * (row[x] != padding)
        row_sums[columns:] = row_sums[columns - 1]
        bin_row = sums[bin_y]
        for offset in range(bin_size):
            for bin_x in range(len(bin_row)):
                bin_row[bin_x] += row_sums[bin_x * bin_size + offset]


@numba.njit(cache=True, nogil=True)
def count_bins(values: Array, low: int, high: int) -> Array:
    """Count each cell's bins whose uint8 value is from `low` to `high`, inclusive."""
    counts = np.empty((len(values) // 4, values.shape[1] // 4, values.shape[2] // 4), np.uint8)
    row_counts, first, last = np.empty(values.shape[2], np.uint8), np.uint8(low), np.uint8(high)
    for cell_z in range(counts.shape[0]):
        for cell_y in range(counts.shape[1]):
            row_counts[:] = 0
            for index in range(16):
                row = values[4 * cell_z + index // 4, 4 * cell_y + index % 4]
                for x in range(len(row)):
                    row_counts[x] += (row[x] >= first) & (row[x] <= last)
            for cell_x, packed_counts in enumerate(row_counts.view(np.uint32)):
                counts[cell_z, cell_y, cell_x] = (packed_counts * 0x01010101 >> 24) & 0xFF  # sums four bytes
    return counts


def split_into_cells(bins: Array) -> Array:
    """Return a view of `bins` with shape (cells in z, cells in y, cells in x, 4, 4, 4)."""
    shape = [size for length in bins.shape for size in (length // BINS_PER_SIDE, BINS_PER_SIDE)]
    return bins.reshape(shape).transpose(0, 2, 4, 1, 3, 5)
