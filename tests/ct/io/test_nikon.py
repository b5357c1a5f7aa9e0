import numpy as np
import pytest

from plyscope.core.errors import InputError
from plyscope.ct.io.registry import open_scan

VOLUME = np.random.default_rng(0).integers(0, 120, (5, 18, 21)).astype("<f4")
VGI_TEXT = (
    "[file1]\r\nSize = 21 18 5\r\nName = {name}\r\nbitsperelement = 32\r\ndatatype = float\r\n"
    "resolution = 0.008 0.009 0.01\r\nunit = mm\r\n"
)


def test_vgi_header_cannot_reference_a_file_outside_its_directory(tmp_path):
    header_path, data_path = tmp_path / "scan/a.vgi", tmp_path / "scan/body.VOL"
    header_path.parent.mkdir()
    header_path.write_text(VGI_TEXT.format(name="../Body.vol"))
    VOLUME.tofile(tmp_path / "Body.vol")
    with pytest.raises(InputError, match=r"'Body\.vol'") as raised:
        open_scan(header_path)
    assert raised.value.source == header_path
    (tmp_path / "Body.vol").rename(data_path)
    assert np.array_equal(list(open_scan(header_path)), VOLUME)
    scan = open_scan(header_path.parent)
    assert (scan.voxel_size, scan.files) == ((10, 9, 8), [header_path, data_path])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_vgi_header_is_decoded_from_common_encodings(tmp_path, encoding):
    (tmp_path / "a.vgi").write_bytes(VGI_TEXT.format(name="Prüfling.vol").encode(encoding))
    VOLUME.tofile(tmp_path / "Prüfling.vol")
    assert np.array_equal(list(open_scan(tmp_path / "a.vgi")), VOLUME)


@pytest.mark.parametrize(
    ("line", "expected_term"),
    [
        ("size = 21 18", "size"),
        ("size = 21 18 five", "size"),
        ("bitsperelement = 24", "bitsperelement"),
        ("datatype = complex", "datatype"),
        ("fileformat = tiff", "fileformat"),
        ("skipheader = -4", "skipheader"),
        ("resolution = 1 1 one", "'one'"),
    ],
)
def test_invalid_vgi_line_is_named(tmp_path, line, expected_term):
    (header_path := tmp_path / "a.vgi").write_text(f"{line}\n{VGI_TEXT.format(name='a.vol')}")
    VOLUME.tofile(tmp_path / "a.vol")
    with pytest.raises(InputError) as raised:
        open_scan(header_path)
    assert raised.value.source == header_path
    assert expected_term in raised.value.cause


@pytest.mark.parametrize(
    ("header_name", "data_name", "shape", "dtype", "voxel_size_um"),
    [
        ("uint16_windows_path.vgi", "coupon 02.vol", (2022, 1139, 1737), "u2", 50),
        ("settings.xtekct", "settings.vol", (2000, 2000, 2000), "u1", 13.6092),
    ],
)
def test_real_headers_give_layout_and_voxel_size(
    real_data, tmp_path, header_name, data_name, shape, dtype, voxel_size_um
):
    (tmp_path / header_name).write_bytes((real_data / "ct/formats/nikon" / header_name).read_bytes())
    with (tmp_path / data_name).open("wb") as sparse_file:
        sparse_file.truncate(np.prod(shape) * np.dtype(dtype).itemsize)
    scan = open_scan(tmp_path / header_name)
    assert (scan.shape, scan.dtype, scan[shape[0] - 1].shape) == (shape, dtype, shape[1:])
    assert scan.voxel_size == pytest.approx((voxel_size_um,) * 3, abs=1e-4)
    (tmp_path / data_name).unlink()
