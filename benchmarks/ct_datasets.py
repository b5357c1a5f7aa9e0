"""The labelled datasets of the CT benchmarks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from plyscope.ct.datasets.loading import load_dataset
from plyscope.ct.datasets.patch import Dataset, Patch
from plyscope.ct.phases import DEFAULT_PHASES
from plyscope.ct.synthetic.phantom import VOXEL_SIZE_UM, generate_laminate
from plyscope.ct.synthetic.sample import PATCH_SIZE_PX
from plyscope.ct.synthetic.scanner import simulate_scan

_RARE_VOID_SEED = 3100
_PATCHES_PER_SLICE = 5
_SLICE_STRIDE = 16


def load_dataset_subset(directory, patch_count=25, offset=0):
    """Load a dataset, and keep evenly spaced training patches.

    Parameters
    ----------
    directory
        The dataset.
    patch_count
        The largest number of training patches to keep.
    offset
        A cyclic shift of their indices, to draw another subset.

    Returns
    -------
    Dataset
        The dataset, with all of its control and test patches.
    """
    dataset = load_dataset(Path(directory))
    indices = np.unique(np.linspace(0, len(dataset.train) - 1, patch_count).astype(int))
    return replace(dataset, train=[dataset.train[(index + offset) % len(dataset.train)] for index in indices])


def generate_rare_void_dataset():
    """Generate a dataset with 0.3% voids, in which four of five training and control patches have none."""
    train, control = (
        list(_generate_patches(patch_count, [0, 0, 0.015, 0, 0], _RARE_VOID_SEED + patch_count))
        for patch_count in (25, 20)
    )
    test = list(_generate_patches(60, [0.003], _RARE_VOID_SEED))
    return Dataset(tuple(DEFAULT_PHASES), train, control, {"rare": test})


def _generate_patches(patch_count, void_fractions, seed):
    shape = (
        _SLICE_STRIDE * patch_count // _PATCHES_PER_SLICE,
        PATCH_SIZE_PX,
        _PATCHES_PER_SLICE * PATCH_SIZE_PX,
    )
    attenuation, labels = generate_laminate(shape, void_fractions, [0.19] * len(void_fractions), seed)
    volume = simulate_scan(attenuation, seed)
    for z in range(_SLICE_STRIDE // 2, shape[0], _SLICE_STRIDE):
        for x in range(0, shape[2], PATCH_SIZE_PX):
            window, path = np.s_[z, :, x : x + PATCH_SIZE_PX], Path(f"scan{seed}_z{z:04d}_y0000_x{x:04d}")
            yield Patch(path, volume[window], labels[window], (VOXEL_SIZE_UM,) * 3, synthetic=True)
