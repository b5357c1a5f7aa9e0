import struct

import numpy as np
import pytest
import tifffile

from plyscope.core.errors import InputError
from plyscope.ct.io.registry import open_scan

VOLUME = np.random.default_rng(0).integers(0, 120, (5, 18, 21))
OME_OPTIONS = {"ome": True, "metadata": {"axes": "ZYX"}}


def read_volume(path):
    return np.array(list(open_scan(path)))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "f4"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"bigtiff": True, "byteorder": ">"},
        {"compression": "lzw", "byteorder": ">"},
        {"compression": "zlib", "predictor": True},
        {"tile": (16, 16)},
        OME_OPTIONS,
    ],
)
def test_tiff_layouts_give_the_same_voxels(tmp_path, dtype, options):
    tifffile.imwrite(tmp_path / "scan.TIF", VOLUME.astype(dtype), photometric="minisblack", **options)
    assert np.array_equal(read_volume(tmp_path / "scan.TIF"), VOLUME)


def test_stack_written_slice_by_slice_is_one_scan(tmp_path):
    for image in VOLUME.astype("u2"):
        tifffile.imwrite(tmp_path / "scan.tif", image, append=True)
    assert np.array_equal(read_volume(tmp_path / "scan.tif"), VOLUME)


@pytest.mark.parametrize("slice_count", [3, 4])
def test_slices_saved_as_color_planes_are_a_stack(tmp_path, slice_count):
    volume = VOLUME[:slice_count].astype("u2")
    tifffile.imwrite(tmp_path / "scan.tif", volume, photometric="rgb", planarconfig="separate")
    assert np.array_equal(read_volume(tmp_path / "scan.tif"), volume)


def test_imagej_layout_for_large_stacks_gives_all_slices(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(
        path, VOLUME.astype("u2"), imagej=True, truncate=True, byteorder=">", metadata={"axes": "ZYX"}
    )
    with tifffile.TiffFile(path) as tiff:
        assert len(tiff.pages) == 1
    assert np.array_equal(read_volume(path), VOLUME)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"imagej": True},
        {"compression": "zlib"},
        {"compression": "zlib", "metadata": None},
        OME_OPTIONS,
    ],
)
def test_truncated_tiff_never_opens_as_a_shorter_scan(tmp_path, options):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, VOLUME.astype("u2"), **options)
    content = path.read_bytes()
    for length in range(0, len(content) - 40, 97):
        path.write_bytes(content[:length])
        try:
            scan = open_scan(path)
        except InputError as error:
            assert error.source == path
        else:  # OME-XML follows the last voxel, so it can be truncated alone
            assert "ome" in options and np.array_equal(list(scan), VOLUME)


def test_non_integer_strip_offset_is_rejected(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, VOLUME.astype("u2"))
    with tifffile.TiffFile(path) as tiff:
        tag = tiff.pages[0].tags["StripOffsets"]
    with path.open("r+b") as file:
        file.seek(tag.offset + 2)
        file.write(struct.pack("<H", tifffile.DATATYPE.FLOAT))
    with pytest.raises(InputError) as raised:
        read_volume(path)
    assert raised.value.source == path


def test_oversized_header_is_rejected_before_allocation(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, VOLUME[0].astype("u1"), metadata=None)
    with tifffile.TiffFile(path) as tiff:
        offsets = [tiff.pages[0].tags[name].valueoffset for name in ("ImageWidth", "ImageLength")]
    with path.open("r+b") as file:
        for offset in offsets:
            file.seek(offset)
            file.write(struct.pack("<I", 3_000_000))
    with pytest.raises(InputError, match=r"3000000.*16,384") as raised:
        open_scan(path)
    assert raised.value.source == path


@pytest.mark.parametrize(
    ("name", "expected_min", "expected_max"),
    [
        ("12bit.cropped.tiff", 0, 27),
        ("int16.tif", -5000, 4998),
        ("minisblack-1c-16b.tiff", 0, 58955),
        ("predictor-3-gray-f32.tif", 0, 0.99926),
    ],
)
def test_real_files_have_the_expected_value_range(real_data, name, expected_min, expected_max):
    path = real_data / "ct/formats/tiff" / name
    volume = read_volume(path)
    assert (volume.min(), volume.max()) == pytest.approx((expected_min, expected_max), abs=1e-5)
    assert open_scan(path).voxel_size is None


@pytest.mark.parametrize(
    ("name", "expected_term"), [("BigTIFFMotorola.tif", "colour"), ("time-series.ome.tif", "time")]
)
def test_real_files_that_are_not_scans_are_rejected(real_data, name, expected_term):
    path = real_data / "ct/formats/tiff" / name
    with pytest.raises(InputError) as raised:
        open_scan(path)
    assert raised.value.source == path
    assert expected_term in raised.value.cause
