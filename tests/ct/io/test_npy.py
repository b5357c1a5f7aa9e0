import numpy as np
import pytest

from plyscope.core.errors import InputError
from plyscope.ct.io.registry import open_scan

VOLUME = np.random.default_rng(0).integers(0, 120, (5, 18, 21))


@pytest.mark.parametrize("array", [VOLUME, np.asfortranarray(VOLUME), VOLUME.astype(">f8")])
def test_memory_layouts_give_the_same_voxels(tmp_path, array):
    np.save(path := tmp_path / "a.npy", array)
    scan = open_scan(path)
    assert np.array_equal(list(scan), VOLUME)
    assert scan.files == [path]


def test_fortran_order_is_read_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr("plyscope.ct.io.npy._FORTRAN_BLOCK_BYTES", 2 * VOLUME[0].nbytes)
    np.save(path := tmp_path / "a.npy", np.asfortranarray(VOLUME))
    scan, indices = open_scan(path), [4, 0, 3, 1, 2, 4]
    assert np.array_equal([scan[z] for z in indices], VOLUME[indices])


def test_pickled_objects_are_rejected(tmp_path):
    np.save(path := tmp_path / "pickled.npy", np.array([{}]))
    with pytest.raises(InputError) as raised:
        open_scan(path)
    assert raised.value.source == path
