"""Detection of overlapping patches from their pixels, so that file names need not give positions."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.datasets.patch import Patch
from plyscope.ct.types import Array, Mask

_WINDOW_SHAPE = (4, 8)
_DOUBLING_SHIFTS = ((0, 1), (0, 2), (0, 4), (1, 0), (2, 0))  # each doubles the window, from 1 × 1 to 4 × 8
_MIN_CHANGES_PER_WINDOW = 20  # between horizontal neighbours; flat windows would match by chance
_MIN_COMMON_WINDOWS = 3


def _compute_fingerprints(image: Array) -> Array:
    """Hash the textured windows. One in 8 is kept, selected by its hash, so a shift keeps the same ones."""
    if image.shape[0] < _WINDOW_SHAPE[0] or image.shape[1] < _WINDOW_SHAPE[1]:
        return np.empty(0, np.uint64)
    hashes = image.astype(np.float64).view(np.uint64) >> np.uint64(29)
    change_counts = np.pad(image[:, 1:] != image[:, :-1], ((0, 0), (0, 1))).astype(np.uint8)
    for row_shift, column_shift in _DOUBLING_SHIFTS:
        first = np.s_[: -row_shift or None, : -column_shift or None]
        second = np.s_[row_shift:, column_shift:]
        mixed = (hashes[first] ^ (hashes[first] >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
        hashes = mixed + hashes[second]
        change_counts = change_counts[first] + change_counts[second]
    hashes = hashes[change_counts >= _MIN_CHANGES_PER_WINDOW] * np.uint64(0xBF58476D1CE4E5B9)
    return np.unique(hashes[hashes >> np.uint64(61) == 0])


def find_overlapping_pairs(patches: list[Patch]) -> set[tuple[int, int]]:
    """Find the patches that contain some of the same pixels, at any offset.

    Parameters
    ----------
    patches
        At least one patch.

    Returns
    -------
    set
        Index pairs (i, j), with i < j.
    """
    fingerprints = [_compute_fingerprints(patch.image) for patch in patches]
    patch_indices = np.repeat(np.arange(len(patches)), [len(hashes) for hashes in fingerprints])
    _, window_ids, counts = np.unique(np.concatenate(fingerprints), return_inverse=True, return_counts=True)
    is_repeated = counts[window_ids] > 1
    patches_by_window = defaultdict(list)
    for window_id, index in zip(
        window_ids[is_repeated].tolist(), patch_indices[is_repeated].tolist(), strict=True
    ):
        patches_by_window[window_id].append(index)
    common_counts: Counter[tuple[int, int]] = Counter()
    for indices, window_count in Counter(map(tuple, patches_by_window.values())).items():
        common_counts.update(dict.fromkeys(combinations(indices, 2), window_count))
    return {pair for pair, window_count in common_counts.items() if window_count >= _MIN_COMMON_WINDOWS}


def compute_overlap_matrix(patches: list[Patch]) -> Mask:
    """Return `find_overlapping_pairs` of `patches` as a symmetric mask, with a true diagonal."""
    matrix = np.eye(len(patches), dtype=bool)
    for first, second in find_overlapping_pairs(patches):
        matrix[first, second] = matrix[second, first] = True
    return matrix


def find_cross_split_overlaps(splits: dict[str, list[Patch]]) -> Iterator[tuple[Patch, Patch]]:
    """Find the overlapping patches that are in different splits.

    Parameters
    ----------
    splits
        The patches by split name.

    Returns
    -------
    Iterator
        Pairs of patches, with that of the earlier split first.
    """
    names = [name for name, patches in splits.items() for _ in patches]
    patches = [patch for split in splits.values() for patch in split]
    pairs = sorted(find_overlapping_pairs(patches))
    return ((patches[i], patches[j]) for i, j in pairs if names[i] != names[j])


def require_disjoint_splits(splits: dict[str, list[Patch]]) -> None:
    """Reject data leakage between splits, which would inflate the scores.

    Parameters
    ----------
    splits
        The patches by split name.

    Raises
    ------
    InputError
        If patches of two splits overlap.
    """
    split_names = {patch: name for name, patches in splits.items() for patch in patches}
    for first, second in find_cross_split_overlaps(splits):
        cause = (
            f"data leakage: this patch (split {split_names[second]!r}) "
            f"overlaps {first.path} (split {split_names[first]!r})"
        )
        raise InputError(cause, second.path, "Keep these pixels in one split only")
