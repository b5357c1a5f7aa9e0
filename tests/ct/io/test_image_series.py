import shutil

import numpy as np
import pytest
from PIL import Image

from plyscope.core.errors import InputError
from plyscope.ct.io.registry import open_scan

VOLUME = np.random.default_rng(0).integers(0, 120, (5, 18, 21), np.uint16)


@pytest.fixture
def slice_directory(tmp_path):
    for number, image in enumerate(VOLUME, 8):
        Image.fromarray(image).save(tmp_path / f"s{number}.png")
    return tmp_path


def test_slices_are_in_natural_order_and_other_files_are_ignored(slice_directory):
    for name in ("Thumbs.db", "._s9.png", "log.txt"):
        (slice_directory / name).write_text("not an image")
    Image.new("L", (4, 4)).save(slice_directory / "preview.png")
    assert np.array_equal(list(open_scan(slice_directory)), VOLUME)


def test_numbering_gap_names_the_adjacent_files(slice_directory):
    (slice_directory / "s10.png").unlink()
    with pytest.raises(InputError, match=r": gap.*s9\.png.*s11\.png") as raised:
        open_scan(slice_directory)
    assert raised.value.source == slice_directory


def test_duplicate_slice_number_names_both_files(slice_directory):
    shutil.copy(slice_directory / "s9.png", slice_directory / "s09.png")
    with pytest.raises(InputError, match=r"s09\.png.*s9\.png") as raised:
        open_scan(slice_directory)
    assert raised.value.source == slice_directory


def test_slice_of_another_shape_is_named(slice_directory):
    Image.fromarray(VOLUME[0, 1:]).save(slice_directory / "s11.png")
    with pytest.raises(InputError, match=r"17 × 21.*18 × 21") as raised:
        open_scan(slice_directory)
    assert raised.value.source == slice_directory / "s11.png"
