"""Streaming 3D particle analysis.

As in BoneJ, particles are 26-connected, and those at the border are kept and flagged. A *section* is a
connected component of one slice. A *fragment* is a set of sections that were linked as the slices arrived;
fragments that turn out to touch are joined by union-find, and merged into one particle at the end.
"""

from functools import cache

import numba
import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.analysis.particle_table import ROW_DTYPE, Particles, Spacing
from plyscope.ct.imaging.run_length import (
    find_nonzero_indices,
    find_overlapping_runs,
    find_runs,
    label_runs,
    union_sets,
)
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels
from plyscope.ct.volume import MAX_VOXELS

__all__ = ["MAX_FRAGMENTS", "MAX_PARTICLES", "ParticleFinder", "Particles"]

MAX_PARTICLES = 20_000_000
MAX_FRAGMENTS = 24_000_000  # 2.8 GB

_LOWEST_SET_BIT = np.array([(cube_index & -cube_index).bit_length() - 1 for cube_index in range(256)])


class ParticleFinder:
    """A slice accumulator that computes `Particles`. It stores two slices, and one row per fragment.

    Parameters
    ----------
    shape
        The volume's (slices, rows, columns).
    spacing
        The (z, y, x) voxel size.

    Examples
    --------
    >>> finder = ParticleFinder((2, 1, 4), spacing=(2.0, 1.0, 1.0))
    >>> for labels in np.array([[[1, 0, 0, 1]], [[0, 1, 0, 0]]], np.uint8):
    ...     finder.add_slice(labels)
    >>> finder.compute_result().volume.tolist()
    [4.0, 2.0]
    """

    def __init__(self, shape: tuple[int, ...], spacing: Spacing) -> None:
        # A ring buffer of two slices. The padding closes the surfaces at the border.
        self._planes = np.full((2, shape[1] + 2, shape[2] + 2), OUTSIDE_LABEL, np.uint8)
        self._fragment_ids = np.zeros((2, self._planes[0].size), np.int32)  # for each voxel of `_planes`
        self._previous_runs = np.zeros((0, 3), np.int64)
        self._fragments, self._parents = np.zeros(0, ROW_DTYPE), np.zeros(0, np.int32)
        self._spacing, self._fragment_count, self._z = spacing, 0, 0

    def add_slice(self, labels: Labels | int, image: Array | None = None) -> None:
        """Extend the particles by the next slice.

        Parameters
        ----------
        labels
            (rows, columns) labels, or one label for the whole slice.
        image
            Ignored.

        Raises
        ------
        InputError
            If the slices so far have more than `MAX_PARTICLES` particles or `MAX_FRAGMENTS` fragments.
        """
        z, width = self._z, self._planes.shape[2]
        self._planes[z % 2, 1:-1, 1:-1] = labels
        previous_runs, runs = self._previous_runs, find_runs(self._planes[z % 2])
        _reserve_rows(self._parents, self._fragment_count + len(runs))
        previous_ids, ids = self._fragment_ids[1 - z % 2], self._fragment_ids[z % 2]
        self._fragment_count = _assign_fragments(
            runs, previous_runs, width, ids, previous_ids, self._parents, self._fragment_count
        )
        self._require_count_within_limits()
        _reserve_rows(self._fragments, self._fragment_count)
        _add_moments(runs, ids, z, width, self._fragments)
        run_phases = np.concatenate([previous_runs[:, 2], runs[:, 2]])
        cube_areas = _compute_cube_areas(self._spacing)
        for phase in np.flatnonzero(np.bincount(run_phases)).astype(np.uint8):
            _add_surface_areas(self._planes, self._fragment_ids, phase, cube_areas, self._fragments)
        self._previous_runs, self._z = runs, z + 1

    def compute_result(self) -> Particles:
        """Return the particles. Call this once, after the last slice."""
        self.add_slice(OUTSIDE_LABEL)
        # The table may take most of the memory, so it is merged, shrunk and sorted in place.
        rows, particle_count = (
            self._fragments,
            _merge_fragments(self._fragments, self._parents[: self._fragment_count]),
        )
        self._parents = self._parents[:0].copy()
        rows.resize(particle_count, refcheck=False)
        sort_keys = rows["phase"] * float(MAX_VOXELS)
        sort_keys -= rows["moments"][:, 0]
        _permute_rows(rows, sort_keys.argsort(kind="stable"))
        return Particles(rows, self._spacing)

    def _require_count_within_limits(self) -> None:
        if self._fragment_count <= MAX_PARTICLES:
            return
        if _count_roots(self._parents[: self._fragment_count]) > MAX_PARTICLES:
            count = f"{MAX_PARTICLES:,} separate particles"
        elif self._fragment_count > MAX_FRAGMENTS:
            count = f"{MAX_FRAGMENTS:,} particles and branches of particles"
        else:
            return
        hint = "Check whether the labels are noise; if they are not, measure the volume in parts"
        raise InputError(f"the labels exceed the limit of {count} at slice {self._z}", hint=hint)


def _reserve_rows(table: Array, row_count: int) -> None:
    """Grow `table` in place to at least `row_count` rows. Spare rows are zeroed, and so take up memory."""
    if row_count > len(table):
        table.resize(row_count + row_count // 32, refcheck=False)


@cache
def _compute_cube_areas(spacing: Spacing) -> Array:
    """Compute the marching-cubes surface area for each of the 256 configurations of a 2×2×2 cube."""
    from skimage.measure import marching_cubes, mesh_surface_area

    areas = np.zeros(256)
    for cube_index in range(1, 255):
        cube = (cube_index >> np.arange(8) & 1).reshape(2, 2, 2)
        vertices, faces = marching_cubes(cube, 0.5, spacing=spacing, method="lorensen")[:2]
        areas[cube_index] = mesh_surface_area(vertices, faces)
    return areas


@numba.njit(cache=True, nogil=True)
def _assign_fragments(
    runs: Array,
    previous_runs: Array,
    width: int,
    fragment_ids: Array,
    previous_ids: Array,
    parents: Array,
    fragment_count: int,
) -> int:
    """Assign each section to a fragment that it touches in the previous slice, or to a new one.

    Fills `fragment_ids`, and returns the new number of fragments.
    """
    run_sections, section_count = label_runs(runs, width, 1)
    section_fragments = np.full(section_count, -1)
    for offset in (-width, 0, width):
        pairs = find_overlapping_runs(runs, previous_runs, offset, 1)
        for pair in range(len(pairs)):
            section, fragment = run_sections[pairs[pair, 0]], previous_ids[previous_runs[pairs[pair, 1], 0]]
            if section_fragments[section] < 0:
                section_fragments[section] = fragment
            union_sets(parents, section_fragments[section], fragment)
    for section in range(section_count):
        if section_fragments[section] < 0:
            section_fragments[section] = parents[fragment_count] = fragment_count
            fragment_count += 1
    for run in range(len(runs)):
        fragment_ids[runs[run, 0] : runs[run, 1]] = section_fragments[run_sections[run]]
    return fragment_count


@numba.njit(cache=True, nogil=True)
def _add_moments(runs: Array, fragment_ids: Array, slice_index: int, width: int, fragments: Array) -> None:
    """Add each run's moments, summed along x in closed form, and its extent to its fragment."""
    for run in range(len(runs)):
        fragment, length = fragments[fragment_ids[runs[run, 0]]], float(runs[run, 1] - runs[run, 0])
        row, column = divmod(runs[run, 0], width)
        z, y, x = float(slice_index), row - 1.0, column + (length - 3) / 2  # the run's center, unpadded
        is_new = fragment.moments[0] == 0
        means = (1.0, z, y, x, z * z, y * y, x * x + (length * length - 1) / 12, z * y, z * x, y * x)
        for index in range(len(means)):
            fragment.moments[index] += length * means[index]
        for axis, low, high in (
            (0, slice_index, slice_index),
            (1, row - 1, row - 1),
            (2, column - 1, column + int(length) - 2),
        ):
            fragment.box_min[axis] = low if is_new else min(fragment.box_min[axis], low)
            fragment.box_max[axis] = max(fragment.box_max[axis], high)
        fragment.phase = runs[run, 2]


@numba.njit(cache=True, nogil=True)
def _compute_cube_indices(planes: Labels, label: np.uint8) -> Labels:
    """Encode each 2×2×2 cube as one bit per corner that has `label`. A full cube gets 0, as an empty one."""
    width, (first_plane, second_plane) = planes.shape[2], (planes[0].ravel(), planes[1].ravel())
    bits = np.empty(len(first_plane), np.uint8)
    for index in range(len(first_plane)):
        bits[index] = (first_plane[index] == label) | (second_plane[index] == label) << 4
    right, below, diagonal = bits[1:], bits[width:], bits[width + 1 :]
    cube_indices = np.empty(len(diagonal), np.uint8)
    for index in range(len(diagonal)):
        cube_index = np.uint8(bits[index] | right[index] << 1 | below[index] << 2 | diagonal[index] << 3)
        cube_indices[index] = cube_index * (cube_index != 255)
    return cube_indices


@numba.njit(cache=True, nogil=True)
def _add_surface_areas(
    planes: Labels, fragment_ids: Array, phase: np.uint8, cube_areas: Array, fragments: Array
) -> None:
    """Add the surface of `phase` between the two planes to the fragments.

    All voxels of a 2×2×2 cube are 26-connected, so a cube's area belongs to one particle. A cube has the
    same area as its mirror image, so the order of the planes does not matter.
    """
    cube_indices = _compute_cube_indices(planes, phase)
    outside_cube_indices = _compute_cube_indices(planes, np.uint8(OUTSIDE_LABEL))
    for index in find_nonzero_indices(cube_indices):
        corner = _LOWEST_SET_BIT[cube_indices[index]]
        fragment = fragment_ids[corner >> 2, index + (corner >> 1 & 1) * planes.shape[2] + (corner & 1)]
        fragments[fragment].surface_area += cube_areas[cube_indices[index]]
        if outside_cube_indices[index]:
            fragments[fragment].touches_border = True


@numba.njit(cache=True, nogil=True)
def _count_roots(parents: Array) -> int:
    count = 0
    for index in range(len(parents)):
        count += parents[index] == index
    return count


@numba.njit(cache=True, nogil=True)
def _merge_fragments(fragments: Array, parents: Array) -> int:
    """Merge each fragment into its parent, move the roots to the front, and return their number."""
    for index in range(len(parents) - 1, -1, -1):  # a parent has a lower index than its children
        if parents[index] != index:
            parent, child = fragments[parents[index]], fragments[index]
            for moment in range(len(parent.moments)):
                parent.moments[moment] += child.moments[moment]
            for axis in range(3):
                parent.box_min[axis] = min(parent.box_min[axis], child.box_min[axis])
                parent.box_max[axis] = max(parent.box_max[axis], child.box_max[axis])
            parent.surface_area += child.surface_area
            parent.touches_border |= child.touches_border
    root_count = 0
    for index in range(len(parents)):
        if parents[index] == index:
            fragments[root_count] = fragments[index]
            root_count += 1
    return root_count


@numba.njit(cache=True, nogil=True)
def _permute_rows(rows: Array, order: Array) -> None:
    """Compute ``rows[:] = rows[order]`` without a copy, cycle by cycle. This overwrites `order`."""
    first_row = rows[:1].copy()
    for start in range(len(rows)):
        if order[start] == start:
            continue
        first_row[0] = rows[start]
        index, source = start, order[start]
        while source != start:
            rows[index] = rows[source]
            order[index] = index
            index, source = source, order[source]
        rows[index] = first_row[0]
        order[index] = index
