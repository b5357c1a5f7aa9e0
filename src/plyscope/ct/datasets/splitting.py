"""Splitting of a control set from the training patches, with no pixel or feature in both."""

import logging
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.datasets.correlation import MIN_SLICE_DISTANCE, find_neighbors, group_patches_by_slice
from plyscope.ct.datasets.overlap import compute_overlap_matrix
from plyscope.ct.datasets.patch import Patch, count_labels, tile_patch
from plyscope.ct.types import Mask

CONTROL_FRACTION = 0.2
_MIN_PATCH_COUNT = 5  # fewer are tiled first
_MAX_TILE_SIZE_PX = 128
_MIN_SLICE_GROUPS = 4
_ATTEMPTS_PER_STRATEGY = 30
log = logging.getLogger(__name__)


def split_train_control(patches: list[Patch], phase_count: int) -> tuple[list[Patch], list[Patch]]:
    """Hold out about `CONTROL_FRACTION` of the patches: whole slices if there are enough, else regions.

    Patches that overlap a control patch, or show its features in a nearby slice, are dropped. Of the seeded
    random splits with every phase in both sets, the one with the most training patches is returned.

    Parameters
    ----------
    patches
        The annotated patches.
    phase_count
        The number of phases, with the background.

    Returns
    -------
    tuple
        The training patches and the control patches.

    Raises
    ------
    InputError
        If no split has every phase in both sets.
    """
    rng = np.random.default_rng(0)
    for candidates, groups, is_dependent, min_size_ratio in _generate_strategies(patches):
        splits = (_draw_split(candidates, groups, is_dependent, rng) for _ in range(_ATTEMPTS_PER_STRATEGY))
        valid_splits = [
            (train, control)
            for train, control in splits
            if len(train) >= min_size_ratio * len(control)
            and all(count_labels(split, phase_count).all() for split in (train, control))
        ]
        if valid_splits:
            train, control = max(valid_splits, key=lambda split: len(split[0]))
            log.info(
                "No control/ split: using %d patches for training and %d for control.",
                len(train),
                len(control),
            )
            return train, control
    cause = "has too few non-overlapping patches to split off a control set with every phase in both sets"
    raise InputError(cause, patches[0].path.parent, "Annotate more patches, or add a control/ directory")


def warn_if_correlated(train: list[Patch], control: list[Patch]) -> None:
    """Log a warning if a control patch shows the features of a training patch, in a nearby slice.

    Parameters
    ----------
    train, control
        The patches of each split.
    """
    pairs = np.argwhere(find_neighbors(train + control, same_region=True)[: len(train), len(train) :])
    if len(pairs):
        log.warning(
            "%s (split 'control') is under %d slices from %s (split 'train') and covers the same region, so "
            "the control scores may be too high and the intervals too narrow.",
            control[pairs[0, 1]].path,
            MIN_SLICE_DISTANCE,
            train[pairs[0, 0]].path,
        )


def _generate_strategies(patches: list[Patch]) -> Iterator[tuple[list[Patch], list[list[Patch]], Mask, int]]:
    """Yield the ways to split, best first.

    Each has the patches, the groups to hold out, the (patches, patches) pairs to keep out of different sets,
    and the least ratio of training to control patches.
    """
    tiles = [
        tile
        for patch in patches
        for tile in tile_patch(patch, min(_MAX_TILE_SIZE_PX, max(*patch.image.shape, 2) // 2))
    ]
    patches = patches if len(patches) >= _MIN_PATCH_COUNT else tiles
    overlaps = compute_overlap_matrix(patches)
    if all(patch.slice_index is not None for patch in patches):
        slice_groups = group_patches_by_slice(patches)
        by_slice = patches, slice_groups, overlaps | find_neighbors(patches), 1
        by_region = (
            patches,
            _group_by_region(patches),
            overlaps | find_neighbors(patches, same_region=True),
            1,
        )
        yield from (by_slice, by_region) if len(slice_groups) >= _MIN_SLICE_GROUPS else (by_region, by_slice)
        is_dependent = compute_overlap_matrix(tiles) | find_neighbors(tiles, same_region=True)
        yield tiles, _group_by_region(tiles), is_dependent, 1
    single_patches = [[patch] for patch in patches]
    yield patches, single_patches, overlaps | find_neighbors(patches, same_region=True), 1
    yield patches, single_patches, overlaps, 0


def _group_by_region(patches: list[Patch]) -> list[list[Patch]]:
    groups = defaultdict(list)
    for patch in patches:
        groups[patch.scan_key, patch.position].append(patch)
    return list(groups.values())


def _draw_split(
    patches: list[Patch], groups: list[list[Patch]], is_dependent: Mask, rng: np.random.Generator
) -> tuple[list[Patch], list[Patch]]:
    """Draw whole groups for the control set, and return the training and control patches."""
    control: list[Patch] = []
    for group_index in rng.permutation(len(groups)):
        if len(control) < CONTROL_FRACTION * len(patches):
            control += groups[group_index]
    is_excluded = is_dependent[[patch in control for patch in patches]].any(axis=0)
    return [patches[index] for index in np.flatnonzero(~is_excluded)], control
