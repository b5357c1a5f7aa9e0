"""The interface of a slice check, and what each check receives."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from plyscope.ct.findings import Finding
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, Mask

_SAMPLE_SIZE = 16_384


@dataclass(frozen=True)
class LabeledSlice:
    """A slice with its labels, and a regular sample of its pixels.

    Attributes
    ----------
    z
        The slice index.
    image, corrected
        The (rows, columns) intensities as stored, and after all corrections.
    labels
        The (rows, columns) labels.
    porous_lookup
        For each of the 256 labels, whether it counts as porosity.
    """

    z: int
    image: Array
    corrected: Array
    labels: Labels
    porous_lookup: Mask

    @cached_property
    def sample_stride(self) -> int:
        """The step between sampled flat indices. It is coprime to the width, so that all columns occur."""
        stride = max(self.image.size // _SAMPLE_SIZE, 1)
        while math.gcd(stride, self.image.shape[1]) > 1:
            stride += 1
        return stride

    @cached_property
    def sample_indices(self) -> Array:
        """The flat indices of the sampled specimen pixels."""
        start, stride = self.z % self.sample_stride, self.sample_stride
        return np.flatnonzero(self.labels.ravel()[start::stride] != OUTSIDE_LABEL) * stride + start

    @cached_property
    def is_sample_porous(self) -> Mask:
        """Whether the label at each of `sample_indices` is porous."""
        return self.porous_lookup.take(self.labels.take(self.sample_indices))


@dataclass(frozen=True)
class VoxelCounts:
    """The `specimen` and `porous` voxel counts of each slice, estimated from its sample; (slices,) each."""

    specimen: Array
    porous: Array

    def convert_to_percent(self, voxel_count: float) -> float:
        """Return `voxel_count` as a percentage of the specimen, at most 100."""
        return float(min(100 * voxel_count / max(self.specimen.sum(), 1), 100))


class SliceCheck(Protocol):
    """A check that receives the slices from several threads, in any order."""

    def add_slice(self, labeled: LabeledSlice) -> None:
        """Record what the check needs of one slice."""

    def compute_findings(self, counts: VoxelCounts) -> list[Finding]:
        """Return the findings, given the voxel counts. Call this after the last slice."""


def describe_slices(indices: Array) -> str:
    """Describe ascending slice indices for a message.

    Examples
    --------
    >>> describe_slices(np.array([4])), describe_slices(np.array([4, 5, 9]))
    ('slice 4', '3 slices from 4 to 9')
    """
    if len(indices) == 1:
        return f"slice {indices[0]}"
    return f"{len(indices):,} slices from {indices[0]} to {indices[-1]}"
