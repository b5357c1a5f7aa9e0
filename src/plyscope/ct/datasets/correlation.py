"""Which patches are not independent samples, because they come from the same or from nearby slices."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from plyscope.ct.datasets.patch import Patch
from plyscope.ct.types import Mask

MIN_SLICE_DISTANCE = 16  # features are elongated in z, so closer slices are not independent samples
_PATCHES_PER_SLICE = 4  # assumed where names give no slice index; about as many as in the paper


def group_patches_by_slice(patches: Sequence[Patch]) -> list[list[Patch]]:
    """Group the patches that come from one slice, or from a few neighbouring slices.

    Each group starts `MIN_SLICE_DISTANCE` or more slices after the start of the previous one, so there are
    as many groups as mutually independent slices. Adjacent groups can still have neighbouring slices.

    Parameters
    ----------
    patches
        The patches. Those with no slice index in their name are grouped by consecutive files.

    Returns
    -------
    list
        The groups.
    """
    groups: dict[object, list[Patch]] = defaultdict(list)
    file_indices = {path: index for index, path in enumerate(dict.fromkeys(patch.path for patch in patches))}
    first_slices: dict[tuple[str, str], int] = {}
    for patch in sorted(patches, key=lambda patch: patch.slice_index or 0):
        if (slice_index := patch.slice_index) is None:
            groups[file_indices[patch.path] // _PATCHES_PER_SLICE].append(patch)
            continue
        if slice_index - first_slices.setdefault(patch.scan_key, slice_index) >= MIN_SLICE_DISTANCE:
            first_slices[patch.scan_key] = slice_index
        groups[patch.scan_key, first_slices[patch.scan_key]].append(patch)
    return list(groups.values())


def find_neighbors(patches: Sequence[Patch], *, same_region: bool = False) -> Mask:
    """Find the pairs of patches from one scan that are under `MIN_SLICE_DISTANCE` slices apart.

    Parameters
    ----------
    patches
        The patches. One with no slice index in its name has no neighbours.
    same_region
        Whether to find only pairs from different slices that overlap in y and x, and so show the same
        features.

    Returns
    -------
    numpy.ndarray
        A symmetric (patches, patches) mask.
    """
    scan_keys = [patch.scan_key for patch in patches]
    scan_indices = np.array([scan_keys.index(key) for key in scan_keys])
    slices = np.array([patch.slice_index for patch in patches], float)  # None becomes NaN
    distances = np.abs(slices[:, None] - slices)
    is_neighbor = (scan_indices[:, None] == scan_indices) & (distances < MIN_SLICE_DISTANCE)
    if same_region:
        starts = np.array([patch.position for patch in patches])
        is_before_stop = (starts[:, None] < starts + [patch.image.shape for patch in patches]).all(axis=2)
        is_neighbor &= is_before_stop & is_before_stop.T & (distances > 0)
    return np.asarray(is_neighbor)
