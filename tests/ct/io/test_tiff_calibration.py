import numpy as np
import pytest
import tifffile

from plyscope.ct.io.registry import open_scan

OME_METADATA = {
    "axes": "ZYX",
    "PhysicalSizeX": 3,
    "PhysicalSizeY": 3,
    "PhysicalSizeZ": 0.5,
    "PhysicalSizeZUnit": "mm",
}


@pytest.mark.parametrize(
    ("options", "expected_voxel_size"),
    [
        ({"imagej": True, "resolution": (125, 250), "metadata": {"unit": "mm", "spacing": 0.01}}, (10, 4, 8)),
        ({"imagej": True, "resolution": (0.5, 0.5), "metadata": {"unit": "\\u00B5m"}}, (None, 2, 2)),
        ({"imagej": True, "resolution": (72, 72), "metadata": {"unit": "inch", "spacing": 1}}, None),
        ({"imagej": True, "resolution": (1, 1), "metadata": {"unit": "pixel", "spacing": 2}}, None),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, None),
        ({"resolution": (37.795, 37.795), "resolutionunit": "centimeter"}, None),
        ({"resolution": (2000, 2000), "resolutionunit": "centimeter"}, (None, 5, 5)),
        ({"ome": True, "metadata": OME_METADATA}, (500, 3, 3)),
    ],
)
def test_voxel_size_is_read_unless_it_is_a_placeholder(tmp_path, options, expected_voxel_size):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 18, 21), "u1"), **options)
    assert open_scan(tmp_path / "a.tif").voxel_size == expected_voxel_size
