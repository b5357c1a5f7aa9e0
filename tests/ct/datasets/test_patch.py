from pathlib import Path

import numpy as np
import pytest

from plyscope.ct.datasets.patch import Patch


@pytest.mark.parametrize(
    ("stem", "expected_scan_name", "expected_slice_index"),
    [
        ("a_1_z0012_y0256_x0046", "a_1", 12),
        ("z0150_y042_x083", "", 150),
        ("x110", "", 110),
        ("patch7", "", None),
    ],
)
def test_file_name_identifies_scan_and_slice(stem, expected_scan_name, expected_slice_index):
    image = np.zeros((4, 4), np.uint8)
    patch = Patch(Path(f"{stem}.png"), image, image)
    assert (patch.scan_key, patch.slice_index) == ((expected_scan_name, "uint8"), expected_slice_index)
