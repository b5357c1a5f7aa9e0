import h5py
import numpy as np
import pytest
from scipy.io import savemat
from SurfaceTopography import Topography

from plyscope import tape
from plyscope.core.errors import InputError
from plyscope.tape.config import ReadConfig

HEIGHTS = np.random.default_rng(0).normal(0, 1.3, (10, 8)).round(3)
SURFACE = Topography(HEIGHTS, (30, 40), unit="µm")


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["surface"] = HEIGHTS


WRITERS = {
    ".x3p": SURFACE.to_x3p,
    ".gwy": SURFACE.to_gwy,
    ".nc": SURFACE.to_netcdf,
    ".npy": lambda path: np.save(path, HEIGHTS),
    ".mat": lambda path: savemat(path, {"z": HEIGHTS}, do_compression=True),
    ".h5": write_hdf5,
}


@pytest.fixture
def x3p_path(tmp_path):
    SURFACE.to_x3p(str(tmp_path / "scan.x3p"))
    return tmp_path / "scan.x3p"


def test_areal_scan_is_split_along_either_axis_with_and_without_isolation(x3p_path):
    along_x = tape.read_profiles(x3p_path)
    along_y = tape.read_profiles(x3p_path, ReadConfig(axis="y"), isolate=True)
    assert (along_x.spacing_um, along_y.spacing_um) == (3, 5)
    assert np.array(along_x.lines) == pytest.approx(HEIGHTS.T)
    assert np.array(along_y.lines) == pytest.approx(HEIGHTS)


@pytest.mark.parametrize("isolate", [False, True])
def test_point_limit_is_enforced(x3p_path, isolate):
    with pytest.raises(InputError, match="50 points") as error_info:
        tape.read_profiles(x3p_path, max_points=50, isolate=isolate)
    assert error_info.value.source == str(x3p_path)


def test_isolated_decoder_times_out(x3p_path, monkeypatch):
    monkeypatch.setattr("plyscope.tape.io.instrument._DECODE_TIMEOUT_SECONDS", 0.01)
    with pytest.raises(InputError, match=r"0\.01 s") as error_info:
        tape.read_profiles(x3p_path, isolate=True)
    assert error_info.value.source == x3p_path


@pytest.mark.parametrize("suffix", WRITERS)
def test_corrupted_file_raises_only_input_error(tmp_path, count_rejected_corruptions, suffix):
    path = tmp_path / f"scan{suffix}"
    WRITERS[suffix](str(path))
    assert count_rejected_corruptions(path) > 10


@pytest.mark.parametrize(
    ("target", "error_type"),
    [
        ("plyscope.tape.io.instrument.split_height_map", KeyError),
        ("SurfaceTopography.IO.X3P.X3PReader.__init__", MemoryError),
    ],
)
def test_internal_error_is_not_converted_to_input_error(x3p_path, monkeypatch, target, error_type):
    def raise_error(*arguments):
        raise error_type

    monkeypatch.setattr(target, raise_error)
    with pytest.raises(error_type):
        tape.read_profiles(x3p_path)
