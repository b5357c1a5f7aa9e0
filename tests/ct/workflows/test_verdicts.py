"""A seeded, quick form of benchmarks/ct_verdicts.py."""

import numpy as np
import pytest
import tifffile

from plyscope import ct
from plyscope.ct.synthetic.defects import DEFECTS, generate_planted_scan
from plyscope.ct.synthetic.phantom import generate_laminate
from plyscope.ct.synthetic.sample import write_synthetic_scan
from plyscope.ct.synthetic.scanner import simulate_scan
from plyscope.ct.synthetic.shapes import PLAIN_SHAPES, SPECIAL_SHAPES

LIMIT_PERCENT = 2.0


@pytest.fixture(scope="module")
def model(trained_ct):
    return ct.load_model(trained_ct)


@pytest.fixture
def inspect_volume(model, tmp_path):
    def run_segment(volume, name="out", **settings):
        write_synthetic_scan(tmp_path / "scan.tif", volume)
        return ct.segment(tmp_path / "scan.tif", model, tmp_path / name, ct.SegmentConfig(**settings))

    return run_segment


@pytest.mark.parametrize("seed", range(2 * len(DEFECTS)))
def test_planted_defect_never_gets_the_wrong_verdict(inspect_volume, seed):
    shape, defect = list(PLAIN_SHAPES)[seed % len(PLAIN_SHAPES)], list(DEFECTS)[seed % len(DEFECTS)]
    scan = generate_planted_scan(shape, defect, seed)
    verdict = inspect_volume(scan.volume, **scan.settings).verdict
    assert verdict != scan.get_wrong_verdict(LIMIT_PERCENT)
    assert verdict == "fail" or not (scan.is_enclosed and scan.porosity_percent > 2 * LIMIT_PERCENT)


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(PLAIN_SHAPES | SPECIAL_SHAPES, 1100)))
def test_sound_coupon_passes_with_its_flag_and_never_fails(inspect_volume, seed, shape):
    scan = generate_planted_scan(shape, None, seed)
    assert scan.porosity_percent < LIMIT_PERCENT
    verdict = inspect_volume(scan.volume, **scan.settings).verdict
    assert verdict == "pass" or (verdict == "review" and scan.porosity_percent > 0.7 * LIMIT_PERCENT)
    assert not scan.settings or inspect_volume(scan.volume, "no_flag").verdict == "review"


@pytest.fixture(scope="module")
def two_pieces():
    """A sound piece at x = 20 to 219, and a small one of about 8% porosity at x = 230 to 269."""
    sound, porous = (generate_laminate((12, 180, 290), [fraction], [0], 3) for fraction in (0.002, 0.08))
    y, x = np.ogrid[:180, :290]
    attenuation = np.where(x < 225, sound[0], porous[0]) * (abs(y - 89.5) < 70) * (abs(x - 144.5) < 125)
    return simulate_scan(attenuation * (abs(x - 224.5) > 5), 0)


def test_each_stated_piece_is_measured_and_judged(inspect_volume, two_pieces, tmp_path):
    result = inspect_volume(two_pieces, pieces=2)
    labels = tifffile.imread(tmp_path / "out/labels.tif")
    assert [check.outcome for check in result.checks] == ["pass", "pass", "fail"] and result.verdict == "fail"
    for piece, part in zip(result.pieces, np.split(labels, [225], axis=2), strict=True):
        assert piece.porosity.percent == pytest.approx(100 * (part[part != 255] > 0).mean())
    assert np.abs(np.subtract(result.pieces[1].start, (0, 20, 230))).max() <= 1
    measured = ct.measure(tmp_path / "out/labels.tif", tmp_path / "measured")
    assert (measured.pieces, measured.reasons) == (result.pieces, result.reasons)


def test_unstated_pieces_get_a_review_with_a_picture(inspect_volume, two_pieces, tmp_path, open_page):
    result = inspect_volume(two_pieces)
    assert (result.verdict, result.reason_codes[0]) == ("review", "ambiguous_specimen_boundary")
    assert "piece_inconclusive" in result.reason_codes
    assert result.porosity.ambiguous_percent == pytest.approx(100 * 10 / 250, rel=0.4)
    figure = open_page(tmp_path / "out/report.html").locator(".finding").first
    assert "--pieces 2" in figure.inner_text() and figure.locator("img").evaluate(
        "image => image.naturalWidth"
    )


def test_blurred_faces_of_a_crack_in_the_slice_plane_stay_in_the_interval(inspect_volume):
    attenuation, labels = generate_laminate((24, 128, 160), [0.002], [0], 5)
    attenuation[11:13, :, :60], labels[11:13, :, :60] = 0, 1
    result = inspect_volume(simulate_scan(attenuation, 0))
    assert result.porosity.low_percent <= 100 * (labels > 0).mean() <= result.porosity.high_percent


def test_air_that_clipping_hides_does_not_fail_a_coupon(inspect_volume):
    scan = generate_planted_scan("round", "clipped intensities", 3_000_206)
    assert inspect_volume(scan.volume).porosity.low_percent <= scan.porosity_percent


def test_strong_rings_that_are_only_partly_recognized_do_not_fail_a_coupon(inspect_volume):
    assert inspect_volume(generate_planted_scan("tilted", "rings", 4_000_640).volume).verdict == "review"
