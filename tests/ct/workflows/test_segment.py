import csv
import itertools
import json
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import tifffile
import torch
from scipy import ndimage

from plyscope import ct
from plyscope.core.io.hashing import hash_file
from plyscope.core.progress import set_progress_callback
from plyscope.ct.io.registry import open_scan
from plyscope.ct.synthetic.sample import generate_coupon, write_synthetic_scan
from plyscope.ct.synthetic.scanner import ScannerModel

SHAPE = (8, 256, 256)


@pytest.fixture(scope="module")
def model(trained_ct):
    return ct.load_model(trained_ct)


@pytest.fixture
def segment_volume(model, tmp_path):
    """Segment an array, by default from a file marked as synthetic. Return the result and the labels."""
    run_indices = itertools.count()

    def run_segment(volume, synthetic=True, **settings):
        directory = tmp_path / f"run{next(run_indices)}"
        source = volume
        if synthetic:
            source = directory / "scan.tif"
            write_synthetic_scan(source, volume)
        result = ct.segment(source, model, directory / "out", ct.SegmentConfig(**settings))
        return result, tifffile.imread(directory / "out/labels.tif")

    return run_segment


def compute_porosity_percent(labels):
    return 100 * (labels[labels != 255] > 0).mean()


@pytest.mark.parametrize(
    ("verdict", "exit_status", "reason_code"),
    [("pass", 0, "porosity_within_limit"), ("fail", 1, "porosity_over_limit")],
)
def test_sample_coupon_gives_expected_verdict_and_consistent_outputs(
    ct_sample, trained_ct, model, cli, tmp_path, verdict, exit_status, reason_code
):
    scan, output_directory = ct_sample / f"scans/coupon-{verdict}.tif", tmp_path / "out"
    run = cli("ct", "segment", scan, "-m", trained_ct, "-o", output_directory, "--check", "--json")
    result, labels_path = run.json, output_directory / "labels.tif"
    assert (run.status, result["verdict"]) == (exit_status, verdict)
    assert result == json.loads((output_directory / "result.json").read_bytes())
    assert (result["reason_codes"][0], result["reason_codes"][-1]) == (reason_code, "synthetic_data")
    assert len(result["reasons"]) == len(result["reason_codes"])
    assert result["hashes"]["input"] == hash_file(scan)
    assert result["backend"] == model.predictor.backend_name
    assert open_scan(labels_path).voxel_size == tuple(result["voxel_size_um"]) == (8.24,) * 3

    labels, voids = tifffile.imread(labels_path), result["phases"]["void"]
    assert voids["fraction_percent"] == pytest.approx(100 * (labels[labels != 255] == 1).mean())
    assert voids["count"] == ndimage.label(labels == 1, np.ones((3, 3, 3)))[1]
    rows = csv.DictReader((output_directory / "particles.csv").read_text().splitlines())
    void_volume = sum(float(row["volume_um3"]) for row in rows if row["phase"] == "void")
    assert void_volume == pytest.approx((labels == 1).sum() * 8.24**3)

    remeasured = ct.measure(labels_path, tmp_path / "remeasured").model_dump(mode="json")
    for key in ("verdict", "reasons", "reason_codes", "phases", "porosity"):
        assert remeasured[key] == result[key]
    assert remeasured["backend"] is None


@pytest.mark.parametrize(
    ("void_fraction", "dry_fraction", "tolerance"), [(0, 0, 0.05), (0.01, 0.005, 0.1), (0.26, 0.19, 1)]
)
def test_porosity_is_accurate_at_any_level_gain_and_offset(
    segment_volume, void_fraction, dry_fraction, tolerance
):
    scan, true_labels = generate_coupon(void_fraction, dry_fraction, 11, SHAPE, air_margin_px=0)
    result, labels = segment_volume(scan)
    assert result.porosity.percent == pytest.approx(compute_porosity_percent(true_labels), abs=tolerance)
    assert not result.unfamiliar
    for rescaled in (scan * np.int16(90) - 9000, scan * 1e-6 + 3, np.rint(scan * 0.7 + 30).astype("u1")):
        assert (segment_volume(rescaled, synthetic=False)[1] != labels).mean() < 0.002


@pytest.mark.parametrize("outline", ["flat", "round", "L"])
def test_cropped_and_uncropped_scans_agree(segment_volume, outline):
    scan, _ = generate_coupon(0.015, 0.01, 12, SHAPE, air_margin_px=0)
    y, x = np.mgrid[:256, :256]
    mask = {"flat": y >= 0, "round": np.hypot(y - 128, x - 128) < 127, "L": (y > 120) | (x < 110)}[outline]
    uncropped = np.random.default_rng(0).normal(45, 9, (8, 330, 340)).clip(0).astype("u1")
    uncropped[:, 37:293, 41:297][:, mask] = scan[:, mask]
    expected_percent = compute_porosity_percent(segment_volume(scan)[1][:, mask])
    assert segment_volume(uncropped)[0].porosity.percent == pytest.approx(expected_percent, abs=0.1)


def test_other_voxel_size_is_resampled_or_out_of_distribution(segment_volume):
    scan, true_labels = generate_coupon(0.06, 0.1, 13, SHAPE, air_margin_px=0)
    upsampled = ndimage.zoom(scan, (1, 2, 2), order=1, grid_mode=True, mode="nearest")
    result, labels = segment_volume(upsampled, voxel_size="8.24x4.12x4.12um")
    assert labels.shape == upsampled.shape and result.verdict == "fail"
    assert result.porosity.percent == pytest.approx(compute_porosity_percent(true_labels), abs=0.8)
    result, _ = segment_volume(scan, voxel_size="40um")
    assert result.reason_codes[0] == "out_of_distribution" and "40 × 40 µm" in result.reasons[0]


@pytest.mark.parametrize("air_margin_px", [0, 24])
@pytest.mark.parametrize("noise", [0.2, 0.5])
def test_noise_that_hides_voids_forces_a_review(segment_volume, noise, air_margin_px):
    scan, _ = generate_coupon(0.004, 0.003, 14, SHAPE, air_margin_px, ScannerModel(noise=noise))
    result, _ = segment_volume(scan)
    assert (result.verdict, result.reason_codes[0]) == ("review", "out_of_distribution") and result.unfamiliar


def test_labels_do_not_depend_on_the_thread_count(segment_volume):
    scan, _ = generate_coupon(0.05, 0.1, 20, (40, 128, 128))
    original_thread_count, expected_labels = torch.get_num_threads(), segment_volume(scan)[1]
    torch.set_num_threads(3)
    try:
        assert (segment_volume(scan)[1] == expected_labels).all() and torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(original_thread_count)


def test_blank_slice_forces_a_review_and_blank_scan_is_rejected(segment_volume):
    scan, _ = generate_coupon(0.004, 0.003, 15, SHAPE, air_margin_px=0)
    scan[4] = 0
    result, _ = segment_volume(scan)
    assert (result.verdict, result.reason_codes[0]) == ("review", "constant_slices")
    assert result.findings[0].locations[0].start[0] == 4
    with pytest.raises(ct.InputError, match="blank") as error:
        segment_volume(scan * 0)
    assert error.value.source.name == "scan.tif"


def test_stored_labels_keep_the_finding_of_a_blank_slice(trained_ct, tmp_path):
    scan, _ = generate_coupon(0.004, 0.003, 15, SHAPE, air_margin_px=0)
    scan[4] = 0
    write_synthetic_scan(tmp_path / "scan.tif", scan)
    segmented = ct.segment(tmp_path / "scan.tif", trained_ct, tmp_path / "segmented")
    measured = ct.measure(tmp_path / "segmented/labels.tif", tmp_path / "measured")
    assert (measured.verdict, measured.reason_codes[0]) == ("review", "constant_slices")
    assert (measured.reasons, measured.porosity) == (segmented.reasons, segmented.porosity)


def test_synthetic_model_forces_a_review_of_an_unmarked_scan(segment_volume):
    scan, _ = generate_coupon(0.004, 0.003, 15, SHAPE, air_margin_px=0)
    result, _ = segment_volume(scan, synthetic=False)
    assert (result.verdict, result.reason_codes[0]) == ("review", "synthetic_model")
    assert (result.porosity.low_percent, result.porosity.high_percent) == (0, 100)
    assert (result.voxel_size_um, result.length_unit) == (None, "voxel") and "in voxels" in result.notes[0]


def test_limits_determine_the_verdict(segment_volume):
    scan, _ = generate_coupon(0.01, 0.003, 16, SHAPE, air_margin_px=0)
    baseline, _ = segment_volume(scan)
    diameter_um = baseline.phases["void"].largest_diameter
    for settings, expected_verdict, expected_code in [
        ({"max_porosity": baseline.porosity.percent}, "review", "porosity_inconclusive"),
        ({"max_fraction": ["VOID=0,2%"]}, "fail", "phase_fraction_over_limit"),
        ({"max_void": f"{diameter_um / 2}um"}, "fail", "largest_void_over_limit"),
        ({"max_void": f"{diameter_um * 2}um"}, "pass", "largest_void_within_limit"),
        ({"max_void": "10um"}, "review", "largest_void_limit_below_resolution"),
    ]:
        result, _ = segment_volume(scan, **settings)
        assert result.verdict == expected_verdict and expected_code in result.reason_codes
        assert result.checks[-1].origin == "set by the user"
    with pytest.raises(ct.InputError, match=r"crack.*void, dry"):
        segment_volume(scan, max_fraction={"crack": 1})


@pytest.mark.parametrize("shape", [(1, 1, 2), (1, 40, 40), (2, 5, 300), (1, 130, 17)])
def test_small_and_narrow_scans_are_segmented(segment_volume, shape):
    scan = generate_coupon(0.05, 0.1, 17, (2, 300, 300), air_margin_px=0)[0][tuple(map(slice, shape))]
    result, labels = segment_volume(scan + np.arange(shape[2], dtype="u1") % 2)
    assert result.shape == shape and labels.size == result.specimen_voxels


def test_error_during_segmentation_leaves_no_output(model, ct_sample, tmp_path):
    def raise_disk_full(step, fraction):
        if fraction > 0.5:
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="No space"), set_progress_callback(raise_disk_full):
        ct.segment(ct_sample / "scans/validation.tif", model, tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.integration
def test_killed_process_leaves_only_a_partial_directory(ct_sample, trained_ct, tmp_path):
    arguments = ["ct", "segment", ct_sample / "scans/training1.tif", "-m", trained_ct, "-o", tmp_path / "out"]
    with subprocess.Popen([sys.executable, "-m", "plyscope", *arguments]) as process:
        while process.poll() is None and not list(tmp_path.glob(".*/labels.tif")):
            time.sleep(0.005)
        process.kill()
    assert [path.suffix for path in tmp_path.iterdir()] == [".partial"]


def test_invalid_input_exits_with_2_and_leaves_no_output(trained_ct, cli, tmp_path):
    scan = generate_coupon(0, 0, 1, (40, 64, 64), 0)[0].astype(float)
    scan[21] = np.nan
    np.save(tmp_path / "nan.npy", scan)
    for arguments, expected_terms in [
        (["missing.tif"], ["missing.tif", "no such file"]),
        ([tmp_path / "nan.npy"], ["nan.npy", "slice 21", "NaN"]),
        ([tmp_path / "nan.npy", "--voxel-size", "8"], ["voxel", "'8'", "unit"]),
    ]:
        run = cli("ct", "segment", *arguments, "-m", trained_ct, "-o", tmp_path / "out")
        assert run.status == 2 and not run.out
        assert all(term in run.err.splitlines()[-1] for term in expected_terms), run.err
    assert [path.name for path in tmp_path.iterdir()] == ["nan.npy"]


def test_calibration_does_not_converge_on_another_material(real_data, model, tmp_path):
    result = ct.segment(real_data / "ct/scans/sandstone_uncropped.tif", model, tmp_path / "out")
    assert result.verdict == "review" and 8 < result.porosity.percent < 50


@pytest.mark.slow
def test_sandstone_model_passes_sandstone_and_reviews_other_materials(real_data, tmp_path):
    shutil.copytree(real_data / "ct/sandstone", tmp_path / "data", ignore=shutil.ignore_patterns("test"))
    train_config = ct.TrainConfig(steps=700, voxel_size="2.2315um")
    model, _ = ct.train(tmp_path / "data", tmp_path / "model", train_config)
    scans, config = real_data / "ct/scans", ct.SegmentConfig(max_porosity=90)
    result = ct.segment(scans / "sandstone_uncropped.tif", model, tmp_path / "sandstone", config)
    assert result.porosity.percent == pytest.approx(11.1, abs=1) and result.verdict == "pass"
    other_scans = [
        scans / "carbon_fibre.png",
        scans / "cement.tif",
        scans / "ud_composite",
        generate_coupon(0.01, 0.01, 3, SHAPE)[0],
    ]
    for index, scan in enumerate(other_scans):
        result = ct.segment(scan, model, tmp_path / str(index), config)
        assert (result.verdict, result.reason_codes[0]) == ("review", "out_of_distribution")
