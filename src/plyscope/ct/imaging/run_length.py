"""Connected-component labelling on run-length encoded slices, whose cost grows with edges, not area.

A run is a row of (start, stop, value). `start` and `stop` are flat indices into the image padded by one pixel
on each side: the next row is then at a constant offset, and the padding separates consecutive rows.
"""

import numba
import numpy as np

from plyscope.ct.types import OUTSIDE_LABEL, Array


@numba.njit(cache=True, nogil=True)
def find_nonzero_indices(flags: Array) -> Array:
    """Compute `np.flatnonzero` quickly for a sparse array, by testing eight bytes at a time.

    Parameters
    ----------
    flags
        A contiguous array with one byte per element.

    Returns
    -------
    Array
        The flat indices, as ascending uint32.
    """
    flat = flags.ravel()
    words = flat[: len(flat) // 8 * 8].view(np.uint64)
    indices, count = np.empty(len(flat) + 1, np.uint32), 0
    for word_index in range(len(words)):
        if words[word_index]:
            for i in range(8):
                indices[count] = 8 * word_index + i
                count += flat[8 * word_index + i] != 0
    for i in range(8 * len(words), len(flat)):
        indices[count] = i
        count += flat[i] != 0
    return indices[:count]


@numba.njit(cache=True, nogil=True)
def find_runs(padded_labels: Array) -> Array:
    """Run-length encode all values except 0 and `OUTSIDE_LABEL`.

    Parameters
    ----------
    padded_labels
        A uint8 image, padded by one pixel of 0 or `OUTSIDE_LABEL`.

    Returns
    -------
    Array
        The runs in ascending order, (runs, 3).
    """
    flat = padded_labels.ravel()
    ends = find_nonzero_indices(flat[1:] != flat[:-1])
    runs, count = np.empty((len(ends), 3), np.int64), 0
    for i in range(len(ends) - 1):
        value = flat[ends[i + 1]]
        runs[count, 0], runs[count, 1], runs[count, 2] = ends[i] + 1, ends[i + 1] + 1, value
        count += 0 < value < OUTSIDE_LABEL
    return runs[:count]


@numba.njit(cache=True, nogil=True)
def find_overlapping_runs(runs: Array, other_runs: Array, offset: int, tolerance: int) -> Array:
    """Find the pairs of runs that have the same value, and overlap after a shift.

    Parameters
    ----------
    runs, other_runs
        Outputs of `find_runs`.
    offset
        The shift that is added to the flat indices of `other_runs`.
    tolerance
        1 to include runs that only touch diagonally, else 0.

    Returns
    -------
    Array
        (pairs, 2): indices into `runs` and into `other_runs`.
    """
    pairs, count, first_candidate = np.empty((3 * len(runs) + len(other_runs), 2), np.int64), 0, 0
    for index in range(len(runs)):
        start, stop = runs[index, 0] - offset - tolerance, runs[index, 1] - offset + tolerance
        while first_candidate < len(other_runs) and other_runs[first_candidate, 1] <= start:
            first_candidate += 1
        other_index = first_candidate
        while other_index < len(other_runs) and other_runs[other_index, 0] < stop:
            pairs[count, 0], pairs[count, 1] = index, other_index
            count += other_runs[other_index, 2] == runs[index, 2]
            other_index += 1
    return pairs[:count]


@numba.njit(cache=True, nogil=True, inline="always")
def union_sets(parents: Array, first: int, second: int) -> None:
    """Merge two sets of a union-find forest in which no element's parent has a higher index.

    Parameters
    ----------
    parents
        Each element's parent; modified in place.
    first, second
        An element of each set.
    """
    while parents[first] != parents[second]:
        if parents[first] < parents[second]:
            first, second = second, first
        parent = parents[first]
        parents[first] = parents[second]
        first = parent


@numba.njit(cache=True, nogil=True)
def label_runs(runs: Array, padded_width: int, tolerance: int) -> tuple[Array, int]:
    """Label the connected components of one slice.

    Parameters
    ----------
    runs
        The output of `find_runs`.
    padded_width
        The column count of the padded image.
    tolerance
        1 for 8-connectivity, 0 for 4-connectivity.

    Returns
    -------
    component_ids
        Each run's component, numbered from 0 in order of first appearance.
    count
        The number of components.
    """
    component_ids, count = np.arange(len(runs)), 0
    pairs = find_overlapping_runs(runs, runs, padded_width, tolerance)
    for i in range(len(pairs)):
        union_sets(component_ids, pairs[i, 0], pairs[i, 1])
    for i in range(len(runs)):
        is_root = component_ids[i] == i
        component_ids[i] = count if is_root else component_ids[component_ids[i]]
        count += is_root
    return component_ids, count
