import os
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

from plyscope import ct
from plyscope.core.progress import set_progress_callback
from plyscope.ct.config import MeasureConfig, SegmentConfig

LABELS = (np.random.default_rng(0).random((6, 40, 50)) < 0.01).astype(np.uint8)
VGI_HEADER = "size = 50 40 6\ndatatype = unsigned integer\nbitsperelement = 8\nname = scan.vol\n"


def write_scan(directory, layout):
    """Return the path to open, and a file that holds voxels."""
    path = directory / layout
    if layout == "slices":
        path.mkdir()
        for z, image in enumerate(LABELS):
            Image.fromarray(image).save(path / f"slice{z}.bmp")
        return path, path / "slice3.bmp"
    if layout == "scan.vgi":
        path.write_text(VGI_HEADER)
        LABELS.tofile(path.with_suffix(".vol"))
        return path, path.with_suffix(".vol")
    if path.suffix == ".tif":
        tifffile.imwrite(path, LABELS, compression="zlib" if path.stem == "zlib" else None)
    else:
        np.save(path, np.asfortranarray(LABELS) if path.stem == "fortran" else LABELS)
    return path, path


def append_bytes(file):
    with file.open("ab") as stream:
        stream.write(bytes(2000))


def truncate_file(file):
    os.truncate(file, 0)


def rewrite_keeping_mtime(file):
    status = file.stat()
    with file.open("r+b") as stream:
        stream.seek(status.st_size // 2)
        stream.write(b"\1")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def replace_file(file):
    shutil.copy2(file, file.with_suffix(".new")).replace(file)


def call_during_inspection(action, min_fraction):
    """Return a context in which `action` runs once, when `min_fraction` of the slices are inspected."""
    actions = [action]

    def on_progress(step, fraction):
        if step == "Inspecting" and fraction >= min_fraction and actions:
            actions.pop()()

    return set_progress_callback(on_progress)


@pytest.mark.parametrize("min_fraction", [0, 1])
@pytest.mark.parametrize(
    "change", [append_bytes, truncate_file, rewrite_keeping_mtime, replace_file, os.remove]
)
@pytest.mark.parametrize("layout", ["plain.tif", "zlib.tif", "c.npy", "fortran.npy", "scan.vgi", "slices"])
def test_file_that_changes_is_refused(tmp_path, layout, change, min_fraction):
    source, file = write_scan(tmp_path, layout)
    with call_during_inspection(lambda: change(file), min_fraction), pytest.raises(ct.InputError) as error:
        ct.measure(source, tmp_path / "results/out")
    assert error.value.source == file and error.value.cause.startswith("changed while it was read")
    assert not list((tmp_path / "results").iterdir())


def test_added_slice_is_refused(tmp_path):
    source, file = write_scan(tmp_path, "slices")
    with (
        call_during_inspection(lambda: shutil.copy(file, source / "slice6.bmp"), 1),
        pytest.raises(ct.InputError, match=r"slice6\.bmp was added"),
    ):
        ct.measure(source, tmp_path / "out")


def test_other_files_may_change_in_the_scan_directory(tmp_path):
    source, _ = write_scan(tmp_path, "slices")
    with call_during_inspection((source / "notes.txt").touch, 0):
        assert ct.measure(source, source / "out", MeasureConfig()).shape == LABELS.shape


def test_mask_that_changes_is_refused(ct_sample, trained_ct, tmp_path):
    scan, mask_path = tifffile.imread(ct_sample / "scans/validation.tif")[:4], tmp_path / "mask.npy"
    np.save(mask_path, np.ones(scan.shape[1:], np.uint8))
    with (
        call_during_inspection(lambda: rewrite_keeping_mtime(mask_path), 1),
        pytest.raises(ct.InputError, match="changed while it was read") as error,
    ):
        ct.segment(scan, trained_ct, tmp_path / "out", SegmentConfig(mask=mask_path))
    assert error.value.source == mask_path and list(tmp_path.iterdir()) == [mask_path]


def test_batch_continues_after_a_scan_that_changes(ct_sample, trained_ct, tmp_path):
    scans = [tmp_path / "growing.npy", tmp_path / "stable.npy"]
    for path in scans:
        np.save(path, tifffile.imread(ct_sample / "scans/validation.tif")[:4])
    with call_during_inspection(lambda: append_bytes(scans[0]), 0):
        growing, stable = ct.segment_many(scans, trained_ct, tmp_path / "out")
    assert "changed while it was read" in growing.error and stable.result
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["stable", "summary"]
