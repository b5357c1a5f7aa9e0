import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from plyscope.core.errors import InputError
from plyscope.ct.config import ReadConfig
from plyscope.ct.io.registry import READERS, describe_formats, find_header, list_suffixes, open_scan
from plyscope.ct.volume import create_scan_from_array

VOLUME = np.random.default_rng(0).integers(0, 120, (5, 18, 21), np.uint8)


class HeaderPairReader:
    suffixes = (".hdr",)
    data_suffixes = (".img",)
    is_image = False

    def open(self, path, config):
        return create_scan_from_array(VOLUME, path)


def test_registered_reader_is_used_for_every_query(tmp_path, monkeypatch):
    monkeypatch.setitem(READERS, "pair", HeaderPairReader())
    header_path, data_path = tmp_path / "a.HDR", tmp_path / "a.img"
    header_path.touch()
    data_path.touch()
    assert {".hdr", ".img"} <= set(list_suffixes()) - set(list_suffixes(images_only=True))
    assert ".hdr" in describe_formats()
    assert find_header([data_path, header_path]) == header_path
    for path in (header_path, data_path, tmp_path):
        assert open_scan(path).source.samefile(header_path)


def test_each_suffix_has_one_reader():
    suffixes = [suffix for reader in READERS.values() for suffix in reader.suffixes]
    assert len(suffixes) == len(set(suffixes))


@pytest.mark.parametrize("names", [["a.vgi"], ["a.vol"], ["a.vgi", "b.vgi", "a.vol"], ["a.tif", "a.vol"]])
def test_find_header_requires_one_header_and_a_data_file(names):
    assert find_header([Path(name) for name in names]) is None


def test_open_scan_prefers_slices_to_xtekct_in_a_directory(tmp_path):
    for name in ("a.xtekct", "a.vol"):
        (tmp_path / name).touch()
    for z, image in enumerate(VOLUME):
        Image.fromarray(image).save(tmp_path / f"a_{z}.png")
    assert np.array_equal(list(open_scan(tmp_path)), VOLUME)


def test_open_scan_applies_the_configured_voxel_size():
    assert open_scan(VOLUME, ReadConfig(voxel_size="10x8x8.5um")).voxel_size == (10, 8, 8.5)


def test_open_scan_lists_the_formats_for_an_unknown_suffix(tmp_path):
    (path := tmp_path / "a.dcm").touch()
    with pytest.raises(InputError, match=r"\.dcm.*\.tif.*--shape") as raised:
        open_scan(path)
    assert raised.value.source == path


def test_open_scan_rejects_a_missing_path(tmp_path):
    with pytest.raises(InputError) as raised:
        open_scan(tmp_path / "missing")
    assert isinstance(raised.value.__cause__, FileNotFoundError)


def test_registry_queries_import_no_array_or_format_library():
    code = (
        "import sys; from plyscope.ct.io import registry;"
        "registry.describe_formats(); registry.list_suffixes(); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "tifffile", "PIL", "numba", "torch"} & set(modules)


@pytest.mark.parametrize(
    ("name", "expected_shape", "expected_voxel_size"),
    [
        ("formats/tiff/z-series.ome.tif", (5, 167, 439), None),
        ("formats/tiff/bone_no_unit.tif", (128, 128, 128), None),
        ("formats/tiff/sequence", (10, 10, 10), None),
        ("scans/ud_composite", (3, 1024, 1024), (None, 1, 1)),
        ("scans/carbon_fibre.png", (1, 995, 964), None),
        ("scans/sandstone_uncropped.tif", (1, 1024, 996), (None, 2.2315, 2.2315)),
    ],
)
def test_open_scan_reads_real_scans(real_data, name, expected_shape, expected_voxel_size):
    scan = open_scan(real_data / "ct" / name)
    assert np.array(list(scan)).shape == expected_shape
    assert scan.voxel_size == pytest.approx(expected_voxel_size, abs=1e-4)
