"""Detection of intensities that were clipped on export."""

from dataclasses import dataclass

import numpy as np

from plyscope.ct.artifacts.base import LabeledSlice, VoxelCounts, describe_slices
from plyscope.ct.findings import Finding
from plyscope.ct.intensity.transform import IntensityTransform
from plyscope.ct.types import Array

_MIN_CLIPPED_SAMPLE_COUNT = 8
# A void's boundary lies at a depth of 0.5. A floor beyond this depth only clips the void's interior.
_MIN_FLOOR_DEPTH = 0.7
# With a larger fraction of the material saturated, its texture and its level are distorted.
_MAX_SATURATED_FRACTION = 0.1
_MAX_MATERIAL_CEILING = 0.25  # a higher ceiling saturates inclusions, not the material
_PARTIAL_VOLUME_FACTOR = 1.5  # from the voxels at the floor to those of the pores around them


@dataclass(frozen=True)
class _ClippedVoxels:
    count: int
    depth: float


class ClippingCheck:
    """Finds slices in which the specimen's intensities pile up at a floor or a ceiling near the material's.

    Parameters
    ----------
    transform
        The scan's intensity transform.
    texture_contrast
        The contrast that the material's texture implies, in the scan's unit. The transform's scale is too
        small if the calibration took the floor for the level of voids.
    """

    def __init__(self, transform: IntensityTransform, texture_contrast: float) -> None:
        self._transform, self._contrast = transform, max(transform.scale, texture_contrast)
        self._dark: dict[int, _ClippedVoxels] = {}
        self._saturated_counts: dict[int, int] = {}

    def add_slice(self, labeled: LabeledSlice) -> None:
        """Record the slice's clipped voxels."""
        values = labeled.image.take(labeled.sample_indices)
        if not len(values) or (floor := values.min()) == (ceiling := values.max()):
            return
        stride, offset = labeled.sample_stride, self._transform.offset
        is_floor, is_ceiling = values == floor, values == ceiling
        if is_histogram_spike(values, is_floor):
            depth = offset - np.median(labeled.corrected.take(labeled.sample_indices[is_floor]))
            if depth < _MIN_FLOOR_DEPTH * self._contrast:
                self._dark[labeled.z] = _ClippedVoxels(stride * int(is_floor.sum()), depth)
        if np.count_nonzero(is_ceiling) > max(
            _MAX_SATURATED_FRACTION * len(values), _MIN_CLIPPED_SAMPLE_COUNT
        ):
            height = np.median(labeled.corrected.take(labeled.sample_indices[is_ceiling])) - offset
            if height < _MAX_MATERIAL_CEILING * self._contrast and is_histogram_spike(values, is_ceiling):
                self._saturated_counts[labeled.z] = stride * int(is_ceiling.sum())

    def compute_findings(self, counts: VoxelCounts) -> list[Finding]:
        """Return the ``clipped_dark_intensities`` and ``clipped_bright_intensities`` findings that apply."""
        findings = []
        if self._dark:
            indices, clipped = np.array(sorted(self._dark)), self._dark.values()
            percent = counts.convert_to_percent(sum(voxels.count for voxels in clipped))
            depth = float(np.median([voxels.depth for voxels in clipped]))
            message = (
                f"Dark intensities are clipped in {describe_slices(indices)}, at "
                f"{max(depth, 0) / self._contrast:.0%} of the contrast of voids, which can hide or shrink "
                f"them ({percent:.2g}% of the specimen is clipped). Export the scan with a wider range."
            )
            # The floor distorts the calibration, and hides the air from the specimen detection.
            findings.append(
                Finding(
                    code="clipped_dark_intensities",
                    message=message,
                    max_overestimate_percent=counts.convert_to_percent(counts.porous.sum()),
                    max_underestimate_percent=min(_PARTIAL_VOLUME_FACTOR * percent, 100),
                )
            )
        if self._saturated_counts:
            indices = np.array(sorted(self._saturated_counts))
            percent = counts.convert_to_percent(sum(self._saturated_counts.values()))
            message = (
                f"The material's intensity is saturated in {describe_slices(indices)} ({percent:.2g}% of the "
                "specimen), which can hide inclusions and dry areas. Export the scan with a wider range."
            )
            findings.append(
                Finding(
                    code="clipped_bright_intensities",
                    message=message,
                    max_overestimate_percent=0,
                    max_underestimate_percent=percent,
                    prevents_pass=True,
                )
            )
        return findings


def is_histogram_spike(values: Array, is_extreme: Array) -> bool:
    """Check whether the minimum or the maximum is more frequent than the next value, unlike a tail of noise.

    Parameters
    ----------
    values
        (count,) intensities.
    is_extreme
        Where `values` equals its minimum, or where it equals its maximum.

    Returns
    -------
    bool
        False also if the extreme is too rare to tell.

    Examples
    --------
    >>> values = np.arange(100).clip(20, None)
    >>> is_histogram_spike(values, values == 20), is_histogram_spike(values, values == 99)
    (True, False)
    """
    count = np.count_nonzero(is_extreme)
    if not _MIN_CLIPPED_SAMPLE_COUNT <= count < len(values):
        return False
    others = values[~is_extreme]
    neighbor = others.min() if values[is_extreme.argmax()] < others[0] else others.max()
    return bool(count > 2 * np.count_nonzero(others == neighbor))
