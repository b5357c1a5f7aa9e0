"""Evenly spaced, downsampled cross-sections of a volume, collected for the report's previews."""

import math
from dataclasses import dataclass

import numpy as np

from plyscope.ct.types import Array, Labels

SECTIONS_PER_AXIS = 9
_MAX_SECTION_SIDE_PX = 800


@dataclass(frozen=True)
class Sections:
    """Cross-sections of a volume. Each list has one item per normal axis: z, y and x.

    Attributes
    ----------
    shape
        The whole volume's (slices, rows, columns).
    strides
        The distance between a section's pixels along z, y and x, in voxels.
    indices
        The position of each section along its normal axis.
    labels
        (sections, rows, columns) labels.
    images
        Intensities in the same shape, or None if the volume has only labels.
    """

    shape: tuple[int, int, int]
    strides: list[int]
    indices: list[Array]
    labels: list[Labels]
    images: list[Array] | None


class SectionAccumulator:
    """A slice accumulator that collects `Sections`.

    Parameters
    ----------
    shape
        The volume's (slices, rows, columns).
    """

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self._shape, self._z = shape, 0
        self._strides = [math.ceil(length / _MAX_SECTION_SIDE_PX) for length in shape]
        self._indices = [
            np.unique((np.arange(SECTIONS_PER_AXIS) + 0.5) * length // SECTIONS_PER_AXIS).astype(int)
            for length in shape
        ]
        self._labels = self._allocate_sections(np.dtype(np.uint8))
        self._images: list[Array] | None = None

    def add_slice(self, labels: Labels, image: Array | None = None) -> None:
        """Copy the pixels of the next slice that lie in a section.

        Parameters
        ----------
        labels
            (rows, columns) labels.
        image
            The intensities in the same shape, if there are any.
        """
        self._copy_into_sections(labels, self._labels)
        if image is not None:
            self._images = self._images or self._allocate_sections(image.dtype)
            self._copy_into_sections(image, self._images)
        self._z += 1

    def compute_result(self) -> Sections:
        """Return the sections of the slices that were added."""
        return Sections(self._shape, self._strides, self._indices, self._labels, self._images)

    def _allocate_sections(self, dtype: np.dtype[np.generic]) -> list[Array]:
        lengths = [
            math.ceil(length / stride) for length, stride in zip(self._shape, self._strides, strict=True)
        ]
        return [np.zeros((len(self._indices[axis]), *np.delete(lengths, axis)), dtype) for axis in range(3)]

    def _copy_into_sections(self, values: Array, sections: list[Array]) -> None:
        z_stride, y_stride, x_stride = self._strides
        z_sections, y_sections, x_sections = sections
        z_sections[self._indices[0] == self._z] = values[::y_stride, ::x_stride]
        if self._z % z_stride == 0:
            y_sections[:, self._z // z_stride] = values[self._indices[1], ::x_stride]
            x_sections[:, self._z // z_stride] = values[::y_stride, self._indices[2]].T
