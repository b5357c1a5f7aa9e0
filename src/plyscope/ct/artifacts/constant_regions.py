"""Detection of constant slices, and constant rows of slices, where the specimen should be."""

from dataclasses import dataclass

import numpy as np

from plyscope.ct.artifacts.base import LabeledSlice, VoxelCounts, describe_slices
from plyscope.ct.config import SegmentConfig
from plyscope.ct.findings import Finding, VoxelBox
from plyscope.ct.io.registry import open_scan
from plyscope.ct.types import OUTSIDE_LABEL, Array, Mask

_MIN_ROW_COUNT = 8  # where air is clipped to a constant, a slanted face makes fewer rows constant per slice
_MIN_COLUMN_COUNT = 8  # a shorter row can be constant by chance
_PROBE_COLUMN_COUNT = 16


@dataclass(frozen=True)
class _RowFlags:
    """Bit-packed flags of one slice's rows, and the voxel counts in the constant ones."""

    is_constant: Array
    has_specimen: Array
    specimen_count: int
    porous_count: int
    is_bright: bool


class ConstantRegionCheck:
    """Finds constant rows that continue the specimen's rows of an adjacent slice, as in a half-written file.

    Padding is not found, since it adjoins air or is constant in all slices.

    Parameters
    ----------
    shape
        The scan's (slices, rows, columns).
    config
        Rows and slices outside its box or mask are ignored.
    max_air_intensity
        A brighter constant is taken for material by the specimen detection, which then encloses air.
    """

    def __init__(self, shape: tuple[int, int, int], config: SegmentConfig, max_air_intensity: float) -> None:
        self._max_air_intensity = max_air_intensity
        self._shape, self._mask = shape, open_scan(config.mask) if config.mask else None
        self._box = [slice(*bounds) for bounds in config.box or [(None,)] * 3]
        self._flags: dict[int, _RowFlags] = {}

    def add_slice(self, labeled: LabeledSlice) -> None:
        """Record which rows of the slice are constant, and which have specimen."""
        is_constant = self._find_constant_rows(labeled.z, labeled.image)
        has_specimen = (labeled.labels.min(axis=1) != OUTSIDE_LABEL) & ~is_constant
        labels = labeled.labels[is_constant]
        self._flags[labeled.z] = _RowFlags(
            np.packbits(is_constant),
            np.packbits(has_specimen),
            int(np.count_nonzero(labels != OUTSIDE_LABEL)),
            int(np.count_nonzero(labeled.porous_lookup[labels])),
            bool((labeled.image[is_constant, 0] > self._max_air_intensity).any()),
        )

    def compute_findings(self, counts: VoxelCounts) -> list[Finding]:
        """Return one ``constant_slices`` finding, or none."""
        order = sorted(self._flags)
        missing = np.maximum(self._count_missing(order, counts), self._count_missing(order[::-1], counts))
        indices = np.flatnonzero(missing)
        if not len(indices):
            return []
        labeled_count = sum(self._flags[z].specimen_count for z in indices.tolist())
        porous_count = sum(self._flags[z].porous_count for z in indices.tolist())
        fraction = missing.sum() / (missing.sum() + max(counts.specimen.sum() - labeled_count, 0))
        message = (
            f"The specimen runs into constant intensities in {describe_slices(indices)}, so about "
            f"{100 * fraction:.2g}% of it is missing. Copy or export the scan again, or leave those slices "
            "out with --box."
        )
        # The missing part may be anything from sound to empty.
        overestimate = porous_count + fraction * (counts.porous.sum() - porous_count)
        if any(self._flags[z].is_bright for z in indices.tolist()):
            overestimate = counts.porous.sum()
        first, last = int(indices[0]), int(indices[-1])
        return [
            Finding(
                code="constant_slices",
                message=message,
                max_overestimate_percent=counts.convert_to_percent(max(overestimate, porous_count)),
                max_underestimate_percent=100 * fraction,
                prevents_pass=True,
                count=len(indices),
                locations=[VoxelBox(start=(first, 0, 0), stop=(last + 1, *self._shape[1:]))],
            )
        ]

    def _find_constant_rows(self, z: int, image: Array) -> Mask:
        is_constant = np.zeros(len(image), bool)
        if z not in range(self._shape[0])[self._box[0]] or image.shape[1] < _MIN_COLUMN_COUNT:
            return is_constant
        probes = image[self._box[1], :: max(image.shape[1] // _PROBE_COLUMN_COUNT, 1)]
        is_constant[self._box[1]] = (probes == probes[:, :1]).all(axis=1)
        candidates = image[is_constant]
        is_constant[is_constant] = (candidates == candidates[:, :1]).all(axis=1)
        if self._mask is not None and is_constant.any():
            is_constant &= self._mask[min(z, len(self._mask) - 1)].any(axis=1)
        return is_constant

    def _count_missing(self, order: list[int], counts: VoxelCounts) -> Array:
        """Extend the specimen's rows into constant ones along `order`; return the voxel count per slice."""
        missing, expected_rows, voxels_per_row = np.zeros(self._shape[0]), np.zeros(1, np.uint8), 0.0
        for z in order:
            flags = self._flags[z]
            missing_rows = flags.is_constant & expected_rows
            missing_row_count = np.bitwise_count(missing_rows).sum()
            row_count = np.bitwise_count(flags.has_specimen).sum()
            if missing_row_count >= _MIN_ROW_COUNT:
                missing[z], expected_rows = (
                    missing_row_count * voxels_per_row,
                    flags.has_specimen | missing_rows,
                )
            else:
                expected_rows = flags.has_specimen
                voxels_per_row = max((counts.specimen[z] - flags.specimen_count) / max(row_count, 1), 1)
        return missing
