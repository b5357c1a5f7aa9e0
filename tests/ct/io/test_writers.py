import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from plyscope.ct.io.registry import open_scan
from plyscope.ct.io.writers import write_png_patch, write_tiff_stack

VOLUME = np.random.default_rng(0).integers(0, 120, (5, 18, 21), np.uint8)
LENGTHS_UM = st.floats(0.05, 900)


@given(st.tuples(st.none() | LENGTHS_UM, LENGTHS_UM, LENGTHS_UM))
def test_write_tiff_stack_round_trips(tmp_path_factory, voxel_size):
    path = tmp_path_factory.mktemp("stack") / "a.tif"
    write_tiff_stack(path, VOLUME, VOLUME.shape, voxel_size, "note")
    scan = open_scan(path)
    assert (scan.voxel_size, scan.info) == (pytest.approx(voxel_size), "note")
    assert np.array_equal(list(scan), VOLUME)


@pytest.mark.parametrize("voxel_size", [None, (None, 2.5, 3), (1, 2.5, 3)])
def test_write_png_patch_round_trips(tmp_path, voxel_size):
    write_png_patch(tmp_path / "a.png", Image.fromarray(VOLUME[0]), voxel_size, "note")
    scan = open_scan(tmp_path / "a.png")
    assert (scan.voxel_size, scan.info) == (voxel_size, "note")
    assert np.array_equal(list(scan), VOLUME[:1])
