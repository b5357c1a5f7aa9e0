"""The spatial distribution of the phases: voxel counts along each axis, and the most porous region."""

from collections.abc import Sequence
from dataclasses import dataclass

import numba
import numpy as np

from plyscope.ct.analysis.result import Region
from plyscope.ct.imaging.run_length import find_nonzero_indices
from plyscope.ct.phases import is_porous
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels

_CELL_SIZE = 32  # in voxels. A region has two cells per side, and regions are one cell apart.


@dataclass(frozen=True)
class AxisProfiles:
    """The distribution of the phases in a label volume.

    Attributes
    ----------
    counts
        For z, y and x, a (length of the axis, phases) array with the number of voxels in each plane.
    porous_labels
        The labels of the phases that count as porosity.
    worst_region
        The most porous region among those with at least half as many specimen voxels as the fullest.
    """

    counts: tuple[Array, Array, Array]
    porous_labels: list[int]
    worst_region: Region

    @property
    def phase_totals(self) -> Array:
        """The number of voxels of each phase, by label."""
        return np.asarray(self.counts[0].sum(axis=0))


class AxisProfileAccumulator:
    """A slice accumulator that computes `AxisProfiles`.

    Parameters
    ----------
    shape
        The volume's (slices, rows, columns).
    phases
        The phase names by label, starting with the background.
    """

    def __init__(self, shape: tuple[int, int, int], phases: Sequence[str]) -> None:
        self._shape, self._z = shape, 0
        self._z_counts, self._y_counts = (np.zeros((length, len(phases)), np.int64) for length in shape[:2])
        # First differences along x, so that a run of any length takes two updates.
        self._x_differences = np.zeros((shape[2] + 1, len(phases)), np.int64)
        self._is_porous = np.array([is_porous(name) for name in phases])
        grid_shape = tuple(-(-length // _CELL_SIZE) for length in shape)
        self._cell_counts = np.zeros((*grid_shape, 2), np.int32)  # porous voxels, specimen voxels

    def add_slice(self, labels: Labels, image: Array | None = None) -> None:
        """Count the voxels of the next slice.

        Parameters
        ----------
        labels
            (rows, columns) labels.
        image
            Ignored.
        """
        z_counts, cell_counts = self._z_counts[self._z], self._cell_counts[self._z // _CELL_SIZE]
        _count_runs(labels, self._is_porous, z_counts, self._y_counts, self._x_differences, cell_counts)
        self._z += 1

    def compute_result(self) -> AxisProfiles:
        """Return the profiles of the slices that were added."""
        return AxisProfiles(
            counts=(self._z_counts, self._y_counts, self._x_differences.cumsum(axis=0)[:-1]),
            porous_labels=np.flatnonzero(self._is_porous).tolist(),
            worst_region=self._find_worst_region(),
        )

    def _find_worst_region(self) -> Region:
        region_counts = self._cell_counts
        for axis in range(3):
            if region_counts.shape[axis] > 1:
                region_counts = np.delete(region_counts, 0, axis) + np.delete(region_counts, -1, axis)
        porous_counts, specimen_counts = region_counts[..., 0], region_counts[..., 1]
        is_eligible = 2 * specimen_counts >= specimen_counts.max()
        fractions = np.where(is_eligible, porous_counts / np.maximum(specimen_counts, 1), -1)
        z, y, x = (int(index) * _CELL_SIZE for index in np.unravel_index(fractions.argmax(), fractions.shape))
        stop = np.minimum(np.array([z, y, x]) + 2 * _CELL_SIZE, self._shape).tolist()
        return Region(porosity_percent=100 * fractions.max(), start=(z, y, x), stop=tuple(stop))


@numba.njit(cache=True, nogil=True)
def _count_runs(
    labels: Labels,
    is_porous: Array,
    z_counts: Array,
    y_counts: Array,
    x_differences: Array,
    cell_counts: Array,
) -> None:
    """Add each run of equal labels along x to the counts. Runs are split at cell boundaries."""
    column_count, flat_labels = labels.shape[1], labels.ravel()
    is_run_end = np.empty(labels.shape, np.bool_)
    current, following, flat_is_run_end = flat_labels[:-1], flat_labels[1:], is_run_end.ravel()
    for index in range(len(current)):
        flat_is_run_end[index] = current[index] != following[index]
    is_run_end[:, _CELL_SIZE - 1 :: _CELL_SIZE] = is_run_end[:, -1] = True
    y = start = 0
    for end_index in find_nonzero_indices(is_run_end):
        label, stop = flat_labels[end_index], end_index + 1 - y * column_count
        if label != OUTSIDE_LABEL:
            z_counts[label] += stop - start
            y_counts[y, label] += stop - start
            x_differences[start, label] += 1
            x_differences[stop, label] -= 1
            cell_counts[y // _CELL_SIZE, start // _CELL_SIZE, 0] += (stop - start) * is_porous[label]
            cell_counts[y // _CELL_SIZE, start // _CELL_SIZE, 1] += stop - start
        y, start = (y + 1, 0) if stop == column_count else (y, stop)
