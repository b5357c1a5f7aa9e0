"""The specimen's mask in each slice, and the treatment of its partial-volume rim."""

import math
from functools import cache, lru_cache

import numpy as np
from PIL import Image

from plyscope.ct.imaging.morphology import dilate_mask, erode_mask, fill_from_nearest
from plyscope.ct.specimen.envelope import Envelope
from plyscope.ct.specimen.grid import (
    BINS_PER_SIDE,
    MATERIAL_DENSITY,
    SOLID_DENSITY,
    DensityGrid,
)
from plyscope.ct.types import Array, Mask

PARTIAL_VOLUME_WIDTH_PX = 2  # the rim in which intensities are mixed with air
_EXTENSION_WIDTH_PX = 3  # pores are extended this far past the edge, so that they do not appear to end there
_MIN_SKIN_VALUE, _MAX_VOID_VALUE = -0.32, -0.65  # normalized, with the material at 0 and voids at -1
_EDGE_DENSITY = MATERIAL_DENSITY // 2
# How much of a bin the specimen covers, by density, outside and then inside the envelope. It is the density
# where that agrees with the envelope.
_DENSITIES = np.arange(256)
_COVERAGE_TABLE = np.concatenate(
    [
        np.where(_DENSITIES < _EDGE_DENSITY, _DENSITIES, 0),
        np.where(
            _DENSITIES < SOLID_DENSITY, MATERIAL_DENSITY, _DENSITIES.clip(_EDGE_DENSITY, MATERIAL_DENSITY)
        ),
    ]
).astype(np.uint8)


class Outline:
    """The envelope at full resolution.

    A slice cannot fill in the rim of a face that is nearly parallel to it, so the outline leaves out
    `PARTIAL_VOLUME_WIDTH_PX` along z.

    Parameters
    ----------
    grid
        The densities, which locate the edge within a bin.
    envelope
        The bins that lie in the specimen.

    Attributes
    ----------
    is_whole
        Whether the envelope holds every voxel of the grid's slices.
    voxel_count
        The approximate volume inside the outline; 0 if no slice has a mask.
    slices
        The slices whose masks are not empty.
    excluded_fraction
        The fraction of the slices that is outside the envelope.
    rim_fraction
        The ratio of the partial-volume rim to that volume.
    """

    def __init__(self, grid: DensityGrid, envelope: Envelope) -> None:
        self._bin_size, self._start, self._shape = grid.bin_size, grid.slices.start, grid.slice_shape
        # One bin of the surrounding layer is kept for the interpolation.
        crop = tuple(
            slice(BINS_PER_SIDE - 1, BINS_PER_SIDE + math.ceil(length / grid.bin_size) + 1)
            for length in grid.slice_shape
        )
        self._densities, self._envelope = grid.densities[:, *crop], envelope.bins[:, *crop]
        self._get_cached_mask = lru_cache(4)(self._compute_mask)
        layers = self._envelope[BINS_PER_SIDE : BINS_PER_SIDE + math.ceil(len(grid.slices) / grid.bin_size)]
        self.is_whole = bool(layers.all())
        has_mask = cache(lambda first, last: self._envelope[first : last + 1].all(axis=0).any())
        first, last = (
            next((z for z in order if has_mask(*self._get_layer_range(z))), None)
            for order in (grid.slices, grid.slices[::-1])
        )
        self.slices = range(0) if first is None or last is None else range(first, last + 1)
        occupancy = envelope.compute_occupancy()
        self.voxel_count = float((occupancy * grid.cell_volumes).sum()) if self.slices else 0.0
        self.excluded_fraction = 1 - float(np.average(occupancy, weights=grid.cell_volumes))
        area = (np.linalg.norm(np.gradient(occupancy), axis=0) * grid.cell_volumes).sum() / grid.cell_size
        self.rim_fraction = min(PARTIAL_VOLUME_WIDTH_PX * float(area) / (self.voxel_count or 1), 1.0)

    def get_mask(self, z: int) -> Mask | None:
        """Return the mask of slice `z`, or None if the specimen fills the slice."""
        return self._get_cached_mask(*self._get_layer_range(z))

    def _get_layer_range(self, z: int) -> tuple[int, int]:
        width = max(PARTIAL_VOLUME_WIDTH_PX, self._bin_size)
        first, last = (
            (z - self._start + offset) // self._bin_size + BINS_PER_SIDE for offset in (-width, width)
        )
        return first, last

    def _compute_mask(self, first_layer: int, last_layer: int) -> Mask | None:
        layers = slice(first_layer, last_layer + 1)
        inside = self._envelope[layers].all(axis=0)
        if inside.all():
            return None
        coverage = _COVERAGE_TABLE.take(self._densities[layers].min(axis=0) + inside * np.uint16(256))
        rows, columns = self._shape
        box = (1, 1, 1 + columns / self._bin_size, 1 + rows / self._bin_size)
        image = Image.fromarray(coverage).resize((columns, rows), Image.Resampling.BILINEAR, box)
        return np.asarray(np.asarray(image) >= _EDGE_DENSITY)


def compute_core_mask(mask: Mask) -> Mask:
    """Return the specimen's `mask` without its partial-volume rim, which would be labelled as porous."""
    return erode_mask(mask, PARTIAL_VOLUME_WIDTH_PX + 0.3, PARTIAL_VOLUME_WIDTH_PX + 0.3)


def extend_core_values(values: Array, mask: Mask) -> None:
    """Extend normalized `values` in place from the core of `mask` over its rim and slightly beyond.

    A skin over a void stays material. All else becomes 0.
    """
    core = compute_core_mask(mask)
    is_skin = (mask > core) & (values > _MIN_SKIN_VALUE) & dilate_mask(core & (values < _MAX_VOID_VALUE), 3)
    dilated = ~erode_mask(~mask, _EXTENSION_WIDTH_PX, _EXTENSION_WIDTH_PX)
    is_covered = is_skin | (dilate_mask(is_skin, _EXTENSION_WIDTH_PX + 1) > mask)
    fill_from_nearest(values, core, dilated > is_covered, PARTIAL_VOLUME_WIDTH_PX + _EXTENSION_WIDTH_PX + 1)
