"""Grouping and subsampling of patches, for intensity statistics."""

from collections import defaultdict
from collections.abc import Sequence

from plyscope.ct.datasets.patch import Patch

_TARGET_SAMPLE_PIXELS = 1_000_000


def group_by_scan(patches: Sequence[Patch]) -> list[list[Patch]]:
    """Group patches by `Patch.scan_key`.

    Parameters
    ----------
    patches
        The patches.

    Returns
    -------
    list of list of Patch
        One group per scan, in order of first appearance.
    """
    groups = defaultdict(list)
    for patch in patches:
        groups[patch.scan_key].append(patch)
    return list(groups.values())


def subsample_patches(patches: Sequence[Patch]) -> list[Patch]:
    """Select evenly spaced patches, to bound the time that statistics take.

    Parameters
    ----------
    patches
        The patches.

    Returns
    -------
    list of Patch
        Patches with up to about a million pixels in total.
    """
    step = 1 + sum(patch.image.size for patch in patches) // _TARGET_SAMPLE_PIXELS
    return list(patches[::step])
