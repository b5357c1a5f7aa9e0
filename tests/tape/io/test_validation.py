import zipfile

import h5py
import numpy as np
import pytest

from plyscope import tape
from plyscope.core.errors import InputError
from plyscope.tape.config import ReadConfig


@pytest.mark.parametrize("name", ["large.x3p", "large.xlsx"])
def test_uncompressed_size_is_checked_before_extraction(tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("main.xml", bytes(40_000_000))
    with pytest.raises(InputError, match="40 MB") as error_info:
        tape.read_profiles(tmp_path / name, max_points=1000)
    assert error_info.value.source == tmp_path / name


def test_hdf5_external_storage_is_rejected(tmp_path):
    heights = np.random.default_rng(0).normal(size=(10, 8))
    (tmp_path / "external").write_bytes(heights.tobytes())
    with h5py.File(tmp_path / "scan.h5", "w") as file:
        file.create_dataset(
            "z", heights.shape, "f8", external=[(str(tmp_path / "external"), 0, heights.nbytes)]
        )
    with pytest.raises(InputError, match=r"another file.*'z'") as error_info:
        tape.read_profiles(tmp_path / "scan.h5", ReadConfig(height_unit="um", spacing="3um"))
    assert error_info.value.source == tmp_path / "scan.h5"


@pytest.mark.parametrize("name", ["", "absent.csv"], ids=["directory", "absent"])
def test_path_must_be_existing_file(tmp_path, name):
    with pytest.raises(InputError) as error_info:
        tape.read_profiles(tmp_path / name)
    assert str(error_info.value.source) == str(tmp_path / name)
