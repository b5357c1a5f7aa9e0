"""A scan of lower quality than the training data is segmented correctly, or reported as a domain shift."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from plyscope import ct
from plyscope.ct.findings import OUT_OF_DISTRIBUTION_CODE
from plyscope.ct.io.registry import open_scan
from plyscope.ct.metrics.confusion import compute_confusion_matrix, compute_phase_scores
from plyscope.ct.metrics.error_model import POROSITY_KEY
from plyscope.ct.segmentation.assessment import add_calibration_error
from plyscope.ct.segmentation.calibration import calibrate_specimen
from plyscope.ct.segmentation.intensity_calibration import calibrate_intensity
from plyscope.ct.segmentation.segmenter import Segmenter
from plyscope.ct.specimen.detection import detect_specimen
from plyscope.ct.synthetic.phantom import generate_laminate
from plyscope.ct.synthetic.sample import generate_coupon
from plyscope.ct.synthetic.scanner import ScannerModel, simulate_scan

SHAPE = (6, 384, 384)
DOMAIN_SHIFT = [OUT_OF_DISTRIBUTION_CODE]
SCANNER_CONTRAST = 125  # between air and material in `simulate_scan`


@pytest.fixture(scope="module")
def model(trained_ct):
    return ct.load_model(trained_ct)


def create_segmenter(model, scan, **settings):
    config = ct.SegmentConfig(**{"voxel_size": "8.24um"} | settings)
    return Segmenter(open_scan(scan, config), model, config)


def calibrate_box(model, scan, margin_px=0):
    """Calibrate on all but a margin of each slice, whatever the specimen detection would find."""
    config = ct.SegmentConfig(voxel_size="8.24um")
    box = [(None, None), *((margin_px, length - margin_px) for length in scan.shape[1:])]
    scan = open_scan(scan, config)
    return calibrate_specimen(scan, detect_specimen(scan, ct.SegmentConfig(box=box)), model, config)


def collect_codes(model, scan, margin_px=0):
    return [finding.code for finding in calibrate_box(model, scan, margin_px).findings]


def segment_and_score(model, scan, true_labels):
    """Return each phase's MCC, counting voxels outside the specimen as background, and the findings."""
    segmenter = create_segmenter(model, scan)
    labels = np.array([label_slice for _, label_slice in segmenter])
    confusion_matrix = compute_confusion_matrix(true_labels, labels * (labels != 255), 3)
    scores = compute_phase_scores(confusion_matrix, model.manifest.phases)
    return np.array([score.mcc for score in scores.values()]), segmenter.calibration.findings


@pytest.mark.parametrize("void_fraction", [0.01, 0.06, 0.26])
def test_calibration_does_not_interpret_noise_as_gain(model, void_fraction):
    scans = [
        generate_coupon(void_fraction, 0.19, 21, (8, 256, 256), 0, ScannerModel(noise=noise))[0]
        for noise in (0.075, 0.11)
    ]
    baseline_scale, noisy_scale = (
        create_segmenter(model, scan).calibration.transform.scale for scan in scans
    )
    assert noisy_scale == pytest.approx(baseline_scale, rel=0.1)  # interpreted as gain, it differs by 40%


@pytest.mark.parametrize(("void_fraction", "dry_fraction"), [(0.01, 0.01), (0.003, 0.19), (0.06, 0.19)])
@pytest.mark.parametrize("cupping", [0.16, 0.24])
def test_cupping_is_corrected(model, void_fraction, dry_fraction, cupping):
    arguments = (void_fraction, dry_fraction, 31, SHAPE, 0)
    baseline_mcc, _ = segment_and_score(model, *generate_coupon(*arguments))
    mcc, findings = segment_and_score(model, *generate_coupon(*arguments, ScannerModel(cupping=cupping)))
    assert (mcc > baseline_mcc - 0.03).all() and not findings


def test_gradual_dry_zone_is_not_corrected_as_cupping(model):
    scan, _ = generate_coupon(0.01, 0.01, 32, SHAPE, 0)
    y, x = np.mgrid[-1:1:384j, -1:1:384j]
    assert collect_codes(model, 45 + (scan - 45.0) * (0.55 + 0.225 * (y * y + x * x))) == DOMAIN_SHIFT


@pytest.mark.parametrize("air_margin_px", [0, 24])
def test_blur_that_hides_small_voids_is_a_domain_shift(model, air_margin_px):
    for blur, expected_codes in [(0.75, []), (1.2, DOMAIN_SHIFT)]:
        scan, _ = generate_coupon(0.006, 0.004, 33, SHAPE, air_margin_px, ScannerModel(blur=blur))
        assert collect_codes(model, scan, air_margin_px and air_margin_px + 3) == expected_codes


def test_strong_blur_with_large_voids_is_a_domain_shift_that_cannot_explain_them(model):
    arguments = (0.26, 0.19, 36, SHAPE, 0)
    assert not collect_codes(model, generate_coupon(*arguments)[0])
    (finding,) = calibrate_box(model, generate_coupon(*arguments, ScannerModel(blur=1.25))[0]).findings
    assert finding.code == OUT_OF_DISTRIBUTION_CODE and finding.max_underestimate_percent == 100
    assert 0 < finding.max_overestimate_percent < 40


@pytest.mark.parametrize("air_margin_px", [0, 24])
def test_inverted_intensities_are_a_domain_shift(model, air_margin_px):
    scan, _ = generate_coupon(0.04, 0.1, 34, SHAPE, air_margin_px)
    assert collect_codes(model, 255 - scan) == DOMAIN_SHIFT


def test_bright_inclusions_are_a_domain_shift(model):
    scan, _ = generate_coupon(0.06, 0.02, 36, SHAPE, 0)
    y, x = np.mgrid[:384, :384]
    assert collect_codes(model, scan + 300.0 * (np.hypot(y % 128 - 64, x % 128 - 64) < 20)) == DOMAIN_SHIFT


def measure_porosity_percent(segmenter):
    labels = np.array([label_slice for _, label_slice in segmenter])
    return 100 * (labels[labels != 255] > 0).mean()


@pytest.mark.parametrize("seed", range(40, 46))
def test_dry_areas_of_a_cropped_scan_without_voids_are_not_taken_for_voids(model, seed):
    scan, true_labels = generate_coupon(0, 0.01, seed, (8, 192, 256), 0)
    segmenter = create_segmenter(model, scan)
    assert measure_porosity_percent(segmenter) == pytest.approx(100 * (true_labels > 0).mean(), abs=0.4)
    assert not segmenter.calibration.findings


@pytest.mark.parametrize(
    ("region", "density"),
    [
        (np.s_[:, 48:144], 0),
        (np.s_[:, 48:144], 0.3),
        (np.s_[:, 48:144], 0.7),
        (np.s_[:, 96:], 0.7),
        (np.s_[8:12], 0),
        (np.s_[9:12, 60:120, 60:140], 1.7),
    ],
    ids=["void", "dark dry zone", "light dry zone", "light dry half", "crack", "dense chip"],
)
def test_large_defect_changes_neither_the_calibration_nor_the_distribution(model, region, density):
    attenuation, _ = generate_laminate((20, 192, 192), [0.004], [0.003], 47)
    attenuation[region] = density
    calibration = calibrate_box(model, simulate_scan(attenuation, 47))
    assert calibration.transform.scale == pytest.approx(SCANNER_CONTRAST, rel=0.08)
    assert calibration.transform.offset == pytest.approx(168, abs=4) and not calibration.findings
    assert calibration.cupping_correction is None or np.ptp(calibration.cupping_correction.gain) < 0.08


@pytest.mark.parametrize("settings", [{"box": "2:6,96:192,0:96"}, {"margin_voxels": 40}])
def test_selected_part_gets_the_calibration_and_the_labels_of_the_whole_scan(model, settings):
    scan, _ = generate_coupon(0.03, 0.05, 48, (8, 192, 192), 0)
    whole, part = create_segmenter(model, scan), create_segmenter(model, scan, **settings)
    whole_labels, part_labels = (np.array([labels for _, labels in item]) for item in (whole, part))
    assert part.calibration.transform == whole.calibration.transform and not part.calibration.findings
    assert (part_labels != whole_labels)[part_labels != 255].mean() < 0.002


@pytest.mark.parametrize("holder_density", [0.85, 1.3])
def test_holder_outside_the_box_does_not_affect_the_calibration(model, holder_density):
    attenuation, true_labels = generate_laminate((8, 256, 256), [0.01], [0.01], 49)
    attenuation[:, 96:] = holder_density
    segmenter = create_segmenter(model, simulate_scan(attenuation, 49), box=":,0:90,:")
    expected_percent = 100 * (true_labels[:, :90] > 0).mean()
    assert measure_porosity_percent(segmenter) == pytest.approx(expected_percent, abs=0.4)
    assert not segmenter.calibration.findings


@pytest.mark.parametrize("density", [0, 0.7])
def test_box_inside_a_defect_is_not_calibrated_as_material(model, density):
    attenuation, _ = generate_laminate((8, 256, 256), [0.01], [0.01], 49)
    attenuation[:, 24:96, 24:152] = density
    segmenter = create_segmenter(model, simulate_scan(attenuation, 49), box=":,32:88,32:144")
    assert measure_porosity_percent(segmenter) > 90 and not segmenter.calibration.findings


def test_domain_shift_is_judged_for_the_selected_part(model):
    scan = generate_coupon(0.01, 0.01, 50, (20, 192, 192), 0)[0].astype(float)
    scan[:4] += np.random.default_rng(0).normal(0, 20, scan[:4].shape)
    assert not create_segmenter(model, scan, box="6:,:,:").calibration.findings
    (finding,) = create_segmenter(model, scan, box=":4,:,:").calibration.findings
    assert finding.code == OUT_OF_DISTRIBUTION_CODE


def test_air_that_is_nearly_as_bright_as_the_material_does_not_set_the_scale(model):
    scan, _ = generate_coupon(0, 0.01, 54, (4, 192, 192), 0)
    fit = calibrate_intensity(model, list(scan), list(np.ones(scan.shape, bool)), air_intensity=156)
    assert fit.transform.scale == pytest.approx(SCANNER_CONTRAST, rel=0.08)


def test_calibration_error_widens_the_interval_to_cover_a_wrong_offset(model):
    scan, true_labels = generate_coupon(0.01, 0.19, 51, (4, 192, 192), 0)
    images, masks = list(scan), list(np.ones(scan.shape, bool))
    fit = calibrate_intensity(model, images, masks)
    shifted = replace(fit.transform, offset=fit.transform.offset + 0.1 * fit.transform.scale)
    labels = [model.predictor.predict_labels(shifted(image), model.cutoffs) for image in images]
    percent, true_percent = 100 * np.mean(np.array(labels) > 0), 100 * np.mean(true_labels > 0)
    uncertain_fit = replace(fit, transform=shifted, offset_error=0.05)
    error_model = add_calibration_error(model, images, masks, uncertain_fit)[POROSITY_KEY]
    assert model.manifest.error_models[POROSITY_KEY].compute_interval(percent)[0] > true_percent
    assert error_model.compute_interval(percent)[0] < true_percent


@pytest.mark.parametrize(("voxel_size", "model_pixel_size"), [(None, (8.24, 8.24)), ("8.24um", None)])
def test_unknown_pixel_size_is_reported_and_checked_by_the_texture(model, voxel_size, model_pixel_size):
    model = replace(model, manifest=model.manifest.model_copy(update={"pixel_size_um": model_pixel_size}))
    scan, _ = generate_coupon(0.01, 0.01, 52, (4, 192, 192), 0)
    (finding,) = create_segmenter(model, scan, voxel_size=voxel_size).calibration.findings
    assert finding.code == "pixel_size_assumed" and not finding.prevents_pass
    assert finding.max_overestimate_percent == 0 and 0 < finding.max_underestimate_percent < 0.4
    magnified = ndimage.zoom(scan, (1, 2, 2), order=1)
    findings = create_segmenter(model, magnified, voxel_size=voxel_size).calibration.findings
    assert [finding.code for finding in findings] == [OUT_OF_DISTRIBUTION_CODE, "pixel_size_assumed"]


def test_unknown_pixel_size_bounds_the_pores_that_larger_pixels_hide(model):
    attenuation, true_labels = generate_laminate((4, 512, 512), [0.012], [0.008], 53)
    scan = simulate_scan(attenuation.reshape(4, 256, 2, 256, 2).mean(axis=(2, 4)), 53)
    segmenter = create_segmenter(model, scan, voxel_size=None)
    hidden_percent = 100 * (true_labels > 0).mean() - measure_porosity_percent(segmenter)
    assert 0.2 < hidden_percent < segmenter.calibration.findings[-1].max_underestimate_percent + 0.1


@pytest.mark.slow
def test_box_in_real_cement_agrees_with_the_whole_scan_and_covers_the_rule(real_data, tmp_path):
    scan = tifffile.imread(real_data / "ct/scans/cement.tif")
    is_void, box = scan < 66, np.s_[64:, 64:, :64]
    for name, volume in {"images": scan, "masks": is_void * np.uint8(255)}.items():
        (tmp_path / "data/train" / name).mkdir(parents=True)
        for z in range(0, 64, 2):
            tifffile.imwrite(tmp_path / f"data/train/{name}/z{z:04d}.tif", volume[z])
    model, _ = ct.train(tmp_path / "data", tmp_path / "model", ct.TrainConfig(steps=400))
    ct.segment(scan, model, tmp_path / "whole")
    porosity = ct.segment(scan, model, tmp_path / "box", ct.SegmentConfig(box="64:128,64:128,0:64")).porosity
    whole_percent = 100 * (tifffile.imread(tmp_path / "whole/labels.tif")[box] == 1).mean()
    assert porosity.percent == pytest.approx(whole_percent, abs=0.05)
    assert porosity.low_percent < 100 * is_void[box].mean() < porosity.high_percent < 20
