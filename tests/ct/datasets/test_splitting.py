import itertools
from pathlib import Path

import numpy as np
import pytest

from plyscope.ct.datasets.correlation import group_patches_by_slice
from plyscope.ct.datasets.patch import Patch
from plyscope.ct.datasets.splitting import split_train_control, warn_if_correlated

VOLUME = np.random.default_rng(0).integers(0, 256, (130, 32, 160), np.uint8)


def create_patch(z, x=0, scan="scan"):
    image = VOLUME[z, :, x : x + 32]
    return Patch(Path(f"{scan}_z{z:04d}_y0000_x{x:04d}.tif"), image, image % 2)


@pytest.mark.parametrize(
    ("slices", "expected_count"),
    [([15, 16], 1), ([0, 15], 1), ([0, 16], 2), ([31, 15, 16, 32], 2), (range(10, 58), 3)],
)
def test_group_count_is_that_of_the_slices_at_least_16_apart(slices, expected_count):
    assert len(group_patches_by_slice([create_patch(z) for z in slices])) == expected_count


def test_slices_of_different_scans_are_independent():
    assert len(group_patches_by_slice([create_patch(15), create_patch(16, scan="other")])) == 2


@pytest.mark.parametrize("slices", [[15, 16, 47, 48, 79, 80, 111, 112], range(0, 130, 3)])
def test_split_keeps_control_slices_16_from_training_slices(slices):
    train, control = split_train_control([create_patch(z) for z in slices], 2)
    assert min(abs(a.slice_index - b.slice_index) for a in train for b in control) >= 16


@pytest.mark.parametrize("columns", [[0], [0, 32, 64, 96, 128]])
def test_split_of_neighbouring_slices_holds_out_a_region(columns, caplog):
    patches = [create_patch(z, x) for z, x in itertools.product(range(13, 19), columns)]
    train, control = split_train_control(patches, 2)
    coverage = np.zeros((2, *VOLUME.shape[1:]), bool)
    for covered, split in zip(coverage, (train, control), strict=True):
        for patch in split:
            (y, x), (height, width) = patch.position, patch.image.shape
            assert (patch.image == VOLUME[patch.slice_index, y : y + height, x : x + width]).all()
            covered[y : y + height, x : x + width] = True
    assert not coverage.all(axis=0).any() and len(train) > len(control)
    warn_if_correlated(train, control)
    assert "WARNING" not in caplog.text


def test_given_control_patch_next_to_a_training_patch_logs_a_warning(caplog):
    warn_if_correlated([create_patch(15)], [create_patch(16, 8)])
    assert "scan_z0016" in caplog.text and "scan_z0015" in caplog.text
