import numpy as np
import pytest
from PIL import Image

from plyscope.core.errors import InputError
from plyscope.ct.io.registry import open_scan

RGB_IMAGE = np.random.default_rng(0).integers(0, 120, (18, 21, 3), np.uint8)


def test_color_image_is_rejected(tmp_path):
    Image.fromarray(RGB_IMAGE).save(path := tmp_path / "photo.jpg")
    with pytest.raises(InputError) as raised:
        list(open_scan(path))
    assert raised.value.source == path
    assert "colour" in raised.value.cause


@pytest.mark.parametrize("mode", ["L", "P", "RGB", "RGBA"])
def test_grayscale_is_read_from_any_mode_and_dpi_is_ignored(tmp_path, mode):
    Image.fromarray(RGB_IMAGE[..., 0]).convert(mode).save(tmp_path / "a.png", dpi=(5000, 5000))
    scan = open_scan(tmp_path / "a.png")
    assert np.array_equal(scan[0], RGB_IMAGE[..., 0])
    assert scan.voxel_size is None
