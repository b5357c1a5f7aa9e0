"""The checks on every slice, from a scan to its findings and its verdict."""

import itertools
from functools import cache

import numpy as np
import pytest
from scipy import ndimage

from plyscope import ct
from plyscope.ct.io.registry import open_scan
from plyscope.ct.segmentation.segmenter import Segmenter
from plyscope.ct.synthetic.phantom import generate_laminate
from plyscope.ct.synthetic.sample import write_synthetic_scan
from plyscope.ct.synthetic.scanner import (
    AIR_INTENSITY,
    CONTRAST,
    ScannerModel,
    quantize_intensities,
    simulate_scan,
)

SHAPE = (12, 176, 192)
MATERIAL_INTENSITY = AIR_INTENSITY + CONTRAST
Z, Y, X = np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
RADIUS = np.hypot(Y - 70, X - 110)
IS_INNER_SLICE = abs(Z - 5.5) < 3  # a crack in these alone does not separate the coupon into pieces
with_and_without_air = pytest.mark.parametrize("air_margin_px", [0, 20])


@pytest.fixture(scope="module")
def model(trained_ct):
    return ct.load_model(trained_ct)


@pytest.fixture
def inspect_volume(model, tmp_path):
    run_indices = itertools.count()

    def run_segment(volume, **settings):
        directory = tmp_path / f"run{next(run_indices)}"
        write_synthetic_scan(directory / "scan.tif", quantize_intensities(volume))
        return ct.segment(directory / "scan.tif", model, directory / "out", ct.SegmentConfig(**settings))

    return run_segment


@cache
def generate_attenuation():
    return generate_laminate(SHAPE, [0.004], [0.001], 31)[0]


def create_scan(air_margin_px, defect=False, density=0.0, rings=ScannerModel.rings):
    """Return the float intensities of a sound coupon, with `density` in the mask `defect`."""
    mask = np.pad(np.ones(np.subtract(SHAPE[1:], 2 * air_margin_px)), air_margin_px)
    attenuation = (np.where(defect, density, generate_attenuation()) * mask).astype(np.float32)
    return simulate_scan(attenuation, 31, ScannerModel(rings=rings)).astype(float)


def get_finding(result, code):
    (finding,) = (finding for finding in result.findings if finding.code == code)
    return finding


@with_and_without_air
def test_sound_coupon_has_no_finding_and_no_correction(inspect_volume, air_margin_px):
    result = inspect_volume(create_scan(air_margin_px))
    assert (result.verdict, result.findings) == ("pass", [])
    assert not any(note.startswith(("Flicker", "Rings")) for note in result.notes)


def test_inclusions_are_counted_and_located(inspect_volume):
    is_dense = np.zeros(SHAPE, bool)
    is_dense[3:8, 100:112, 40:60] = is_dense[:2, :3, -3:] = is_dense[9:11, 50:53, 90:93] = True
    result = inspect_volume(create_scan(0, is_dense, 2.5))
    finding = get_finding(result, "dense_inclusion")
    assert (result.verdict, finding.count) == ("review", 3)
    assert finding.locations[0].start == pytest.approx((3, 100, 40), abs=1)
    assert finding.locations[0].stop == pytest.approx((8, 112, 60), abs=1)


def test_large_inclusion_does_not_turn_the_material_into_porosity(inspect_volume):
    result = inspect_volume(create_scan(20, (abs(Y - 70) < 30) & (abs(X - 70) < 30), 1.45))
    assert result.verdict == "review"


def test_inclusion_does_not_soften_a_fail(inspect_volume):
    scan = create_scan(20, (RADIUS < 28) & IS_INNER_SLICE)
    scan[5, 120:130, 40:50] = 255
    result = inspect_volume(scan)
    assert result.verdict == "fail" and get_finding(result, "dense_inclusion").count == 1


def test_inclusion_is_found_below_a_low_ceiling(inspect_volume):
    scan = create_scan(20, (abs(Z - 5) < 2) & (abs(Y - 90) < 6) & (abs(X - 90) < 6), 2.0)
    result = inspect_volume(scan.clip(None, MATERIAL_INTENSITY + 0.22 * CONTRAST))
    assert [finding.code for finding in result.findings] == ["dense_inclusion"]


@pytest.mark.parametrize(
    ("low", "high", "code"),
    [(-0.12, 1, "clipped_dark_intensities"), (-2, 0.03, "clipped_bright_intensities"), (-1, 0.25, None)],
)
def test_only_harmful_clipping_prevents_a_pass(inspect_volume, low, high, code):
    result = inspect_volume(create_scan(0).clip(*MATERIAL_INTENSITY + CONTRAST * np.array([low, high])))
    assert result.verdict == ("review" if code else "pass")
    assert code in result.reason_codes if code else not result.findings


@with_and_without_air
def test_truncated_scan_is_reviewed_until_a_box_excludes_the_end(inspect_volume, air_margin_px):
    scan = create_scan(air_margin_px)
    scan[8, 100:] = scan[9:] = 0
    result = inspect_volume(scan)
    assert result.verdict == "review" and get_finding(result, "constant_slices").count == 4
    assert "constant_slices" not in inspect_volume(scan, box=":8,24:150,24:168").reason_codes


def test_bright_constant_that_distorts_the_outline_is_reviewed(inspect_volume):
    scan = create_scan(20)
    scan[3, 60:] = scan[4, :60] = 128
    result = inspect_volume(scan)
    assert result.verdict == "review" and "constant_slices" in result.reason_codes


@pytest.mark.parametrize(("gain", "offset"), [(1.3, 0), (1, -25)])
def test_flicker_is_corrected_if_the_air_shows_it(inspect_volume, gain, offset):
    scan = create_scan(20)
    expected_percent = inspect_volume(scan).porosity.percent
    scan[[2, 3, 9]] = gain * scan[[2, 3, 9]] + offset
    result = inspect_volume(scan)
    assert result.verdict == "pass" and result.porosity.percent == pytest.approx(expected_percent, abs=0.1)
    assert any(note.startswith("Flicker") for note in result.notes)


@pytest.mark.parametrize(("gain", "offset"), [(0.7, 0), (1, -45), (1, 50)])
def test_strong_flicker_without_air_is_reviewed(inspect_volume, gain, offset):
    scan = create_scan(0)
    scan[[2, 9]] = gain * scan[[2, 9]] + offset
    result = inspect_volume(scan)
    assert result.verdict == "review" and get_finding(result, "slice_flicker").count == 2


def test_rings_are_corrected(inspect_volume):
    rings = ndimage.gaussian_filter1d(np.random.default_rng(0).normal(size=200), 1.2)
    result = inspect_volume(
        create_scan(20) + 0.09 * CONTRAST * np.interp(RADIUS, range(200), rings / rings.std())
    )
    assert result.verdict == "pass" and any(note.startswith("Rings") for note in result.notes)


@with_and_without_air
@pytest.mark.parametrize(
    ("code", "distance"),
    [("streak_artifacts", (Y - 0.4 * X) % 60 - 30), ("ring_artifacts", np.hypot(Y + 20, X - 40) % 70 - 35)],
)
def test_dark_bands_in_some_slices_are_reviewed(inspect_volume, air_margin_px, code, distance):
    bands = 0.35 * CONTRAST * np.exp(-((distance / 2.5) ** 2)) * (Z >= 6)
    result = inspect_volume(create_scan(air_margin_px) - bands)
    assert result.verdict == "review" and result.porosity.percent > 3
    assert all(box.start[0] >= 6 for box in get_finding(result, code).locations)


@with_and_without_air
@pytest.mark.parametrize(
    ("defect", "density"),
    [
        ((abs(Y - 0.2 * X - 70) < 7) & (abs(X - 95.5) < 68), 0.0),
        (abs(RADIUS - 42) < 5, 0.0),
        (abs(Z - 5.5) < 1, 0.55),
    ],
    ids=["delamination", "concentric crack", "dry slices"],
)
def test_real_defect_that_resembles_an_artifact_fails(inspect_volume, air_margin_px, defect, density):
    result = inspect_volume(create_scan(air_margin_px, defect & IS_INNER_SLICE, density))
    assert result.verdict == "fail" and not {"streak_artifacts", "slice_flicker"} & set(result.reason_codes)


def test_streak_does_not_soften_the_fail_of_a_delamination(inspect_volume):
    streak = 0.3 * CONTRAST * np.exp(-(((X - 0.1 * Y - 60) / 3) ** 2))
    result = inspect_volume(create_scan(0, (abs(Y - 90) < 8) & IS_INNER_SLICE) - streak)
    assert result.verdict == "fail" and "streak_artifacts" in result.reason_codes


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_findings_do_not_depend_on_the_data_type(model, dtype):
    scan = create_scan(0, (abs(Z - 2) < 2) & (abs(Y - 90) < 3) & (abs(X - 90) < 3), 2.0)[:4]
    segmenter = Segmenter(open_scan((scan * 100).astype(dtype)), model, ct.SegmentConfig())
    list(segmenter)
    assert (segmenter.findings[0].code, segmenter.findings[0].count) == ("dense_inclusion", 1)


def test_file_that_ends_in_the_first_rows_of_a_slice_is_reviewed(inspect_volume):
    scan = create_scan(20)
    scan[8, 5:] = scan[9:] = 0
    result = inspect_volume(scan)
    assert result.verdict == "review" and "constant_slices" in result.reason_codes
