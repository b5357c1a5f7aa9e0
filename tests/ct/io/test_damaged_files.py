"""Every reader either reads a corrupted or truncated file, or raises `InputError` with its path."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from plyscope.core.errors import InputError
from plyscope.ct.io import tiff, tiff_calibration
from plyscope.ct.io.registry import open_scan
from plyscope.ct.io.tiff import read_tiff_values
from plyscope.ct.io.writers import write_png_patch, write_tiff_stack

VOLUME = np.random.default_rng(0).integers(0, 120, (5, 6, 7), np.uint8)
HEADER_BYTES = 260
CORRUPTION_COUNT = 120
VGI_TEXT = "size = 7 6 5\nbitsperelement = 8\ndatatype = unsigned integer\nresolution = 1 1 1\nunit = mm\n"
XTEKCT_TEXT = "VoxelsX=7\nVoxelsY=6\nVoxelsZ=5\nVoxelSizeX=1\nVoxelSizeY=1\nVoxelSizeZ=1\nUnits=mm\n"
WRITERS = {
    "imagej.tif": lambda path: write_tiff_stack(path, VOLUME, VOLUME.shape, (1, 2, 3), "note"),
    "lzw.btf": lambda path: tifffile.imwrite(path, VOLUME, bigtiff=True, compression="lzw", metadata=None),
    "tiled.tif": lambda path: tifffile.imwrite(path, VOLUME[0], tile=(16, 16), compression="zlib"),
    "stack.ome.tif": lambda path: tifffile.imwrite(path, VOLUME, metadata={"axes": "ZYX", "UUID": "fixed"}),
    "patch.png": lambda path: write_png_patch(path, Image.fromarray(VOLUME[0]), (1, 2, 3), "note"),
    "slice.bmp": lambda path: Image.fromarray(VOLUME[0]).save(path),
    "slice.jpg": lambda path: Image.fromarray(VOLUME[0]).save(path),
    "array.npy": lambda path: np.save(path, VOLUME),
    "volume.vgi": lambda path: path.write_text(VGI_TEXT),
    "volume.xtekct": lambda path: path.write_text(XTEKCT_TEXT),
}


def generate_damaged_copies(content):
    rng = np.random.default_rng(0)
    for length in rng.integers(len(content), size=15):
        yield content[:length]
    for index in range(CORRUPTION_COUNT):
        damaged = bytearray(content)
        end = min(len(content), HEADER_BYTES) if index % 2 else len(content)
        for position in rng.integers(end, size=2):
            damaged[position] = rng.choice([0, 1, 5, 255, rng.integers(256)])
        yield damaged


def read_all_slices(path):
    return list(open_scan(path))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("filename", "read_file"),
    [*((filename, read_all_slices) for filename in WRITERS), ("tiled.tif", read_tiff_values)],
)
def test_damaged_file_raises_only_input_error(tmp_path, filename, read_file):
    path, data_path = tmp_path / filename, tmp_path / "volume.vol"
    VOLUME.tofile(data_path)
    WRITERS[filename](path)
    read_file(path)
    error_sources = set()
    for content in generate_damaged_copies(path.read_bytes()):
        path.write_bytes(content)
        try:
            read_file(path)
        except InputError as error:
            error_sources.add(error.source)
    assert error_sources - {data_path} == {path}


@pytest.mark.parametrize(
    ("owner", "attribute", "error_type"),
    [
        (tifffile, "TiffFile", MemoryError),
        (tiff, "create_slice_reader", IndexError),
        (tiff_calibration, "get_micrometers_per_unit", TypeError),
    ],
)
def test_internal_error_is_not_reported_as_input_error(tmp_path, monkeypatch, owner, attribute, error_type):
    def raise_error(*args, **kwargs):
        raise error_type

    WRITERS["imagej.tif"](tmp_path / "a.tif")
    monkeypatch.setattr(owner, attribute, raise_error)
    with pytest.raises(error_type):
        open_scan(tmp_path / "a.tif")
