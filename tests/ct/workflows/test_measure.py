import numpy as np
import pytest

from plyscope import ct


@pytest.mark.parametrize("foreground", [1, 255, 40_000, True])
def test_foreground_of_a_binary_volume_is_void(cli, tmp_path, foreground):
    volume = np.zeros((10, 20, 50), type(foreground))
    volume[2:4, 5:10, 5:15] = volume[8, 0, 0] = foreground
    np.save(tmp_path / "labels.npy", volume)
    run = cli(
        "ct", "measure", tmp_path / "labels.npy", "-o", tmp_path / "out", "--voxel-size", "2um", "--json"
    )
    voids = run.json["phases"]["void"]
    assert (voids["count"], voids["fraction_percent"], voids["mean_volume"]) == (2, 1.01, 404)
    assert (run.json["verdict"], run.json["reason_codes"]) == ("pass", ["porosity_within_limit"])


def test_grayscale_scan_is_rejected(ct_sample, tmp_path):
    scan = ct_sample / "scans/validation.tif"
    with pytest.raises(ct.InputError, match="ct segment") as error:
        ct.measure(scan, tmp_path / "out")
    assert error.value.source == scan
