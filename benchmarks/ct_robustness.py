"""Measure the robustness of CT results on held-out synthetic coupons.

    python benchmarks/ct_robustness.py MODEL

The checks are sound coupons, unknown pixel sizes, specimen detection, intensity invariance, degraded scans
and quantization.
MODEL is a bundle trained on the sample, which uses none of these coupons' seeds.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from ct_materials import load_unmarked_model
from skimage.draw import disk
from skimage.transform import resize

from plyscope import ct
from plyscope.ct.findings import OUT_OF_DISTRIBUTION_CODE
from plyscope.ct.metrics.confusion import compute_confusion_matrix, compute_phase_scores
from plyscope.ct.phases import DEFAULT_PHASES
from plyscope.ct.segmentation.segmenter import Segmenter
from plyscope.ct.synthetic.phantom import apply_specimen_mask, generate_laminate
from plyscope.ct.synthetic.sample import generate_coupon
from plyscope.ct.synthetic.scanner import ScannerModel, simulate_scan
from plyscope.ct.types import OUTSIDE_LABEL
from plyscope.ct.volume import create_scan_from_array

PHASE_FRACTIONS = [(0.003, 0.003), (0.01, 0.005), (0.015, 0.02), (0.056, 0.18), (0.26, 0.19)]  # void, dry
AIR_MARGINS_PX = (0, 24)
SOUND_COUPON_COUNT = 100
MAX_MCC_LOSS = 0.03


def _compute_porosity_percent(labels):
    return 100 * (labels[labels != OUTSIDE_LABEL] > 0).mean()


def _compute_mcc(labels, true_labels):
    """Return the MCC of voids and of dry areas. Voxels excluded from the specimen count as background."""
    matrix = compute_confusion_matrix(true_labels, labels * (labels != OUTSIDE_LABEL), len(DEFAULT_PHASES))
    return np.array([scores.mcc for scores in compute_phase_scores(matrix, list(DEFAULT_PHASES)).values()])


def _segment_volume(volume, model):
    """Return the labels, and whether the scan is out of distribution."""
    segmenter = Segmenter(create_scan_from_array(volume), model, ct.SegmentConfig())
    labels = np.array([slice_labels for _, slice_labels in segmenter])
    return labels, any(finding.code == OUT_OF_DISTRIBUTION_CODE for finding in segmenter.findings)


def _report_sound_coupons(model):
    """Count the false positives of the domain-shift test on small coupons. Every fourth has no voids."""
    rng, flagged_count, errors = np.random.default_rng(5100), 0, []
    for index in range(SOUND_COUPON_COUNT):
        fractions = (rng.uniform(0, 0.008), rng.uniform(0, 0.005)) if index % 4 else (0, 0.01)
        shape = (32, *rng.integers(128, 321, 2).tolist())
        volume, true_labels = generate_coupon(*fractions, 5100 + index, shape, AIR_MARGINS_PX[index % 2])
        labels, is_flagged = _segment_volume(volume, model)
        flagged_count += is_flagged
        errors.append(_compute_porosity_percent(labels) - _compute_porosity_percent(true_labels))
    print(
        f"{flagged_count} of {SOUND_COUPON_COUNT} sound coupons are out of distribution; "
        f"the errors range from {min(errors):+.2f} to {max(errors):+.2f} points"
    )


def _report_unknown_pixel_size(model):
    """Scan laminates with other pixel sizes, and segment them without a voxel size."""
    for size_ratio in (0.5, 0.67, 1, 1.5, 2, 3):
        flagged_count, covered_count, side = 0, 0, round(256 * size_ratio)
        for index, (void_fraction, dry_fraction) in enumerate(PHASE_FRACTIONS * 2):
            attenuation, true_labels = generate_laminate(
                (8, side, side), [void_fraction], [dry_fraction], 9100 + index
            )
            volume = simulate_scan(resize(attenuation, (8, 256, 256)), index)
            with tempfile.TemporaryDirectory() as directory:
                result = ct.segment(volume, model, Path(directory, "out"))
            low, high = result.porosity.low_percent, result.porosity.high_percent
            flagged_count += result.unfamiliar
            covered_count += not result.unfamiliar and low <= _compute_porosity_percent(true_labels) <= high
        print(
            f"{size_ratio} times the pixel size, not stated: {flagged_count} of {index + 1} are out of "
            f"distribution, and the interval covers {covered_count} of the others"
        )


def _report_specimen_detection(model):
    """Compare the porosity of the same noisy voxels, cropped and surrounded by air."""
    flat_mask = np.ones((640, 640), bool)
    round_mask, l_shaped_mask = ~flat_mask, flat_mask.copy()
    round_mask[disk((320, 320), 319)] = True
    l_shaped_mask[:301, 280:] = False
    masks = {"flat": flat_mask, "round": round_mask, "L-shaped": l_shaped_mask}
    for fractions in (PHASE_FRACTIONS[1], PHASE_FRACTIONS[3]):
        differences = defaultdict(list)
        for seed in range(3):
            volume, _ = generate_coupon(*fractions, 6000 + seed, (8, 640, 640), air_margin_px=0)
            cropped_labels, _ = _segment_volume(volume, model)
            for name, mask in masks.items():
                uncropped = simulate_scan(np.zeros((8, 704, 704), "f4"), seed)
                uncropped[:, 29:669, 35:675][:, mask] = volume[:, mask]
                uncropped_percent = _compute_porosity_percent(_segment_volume(uncropped, model)[0])
                differences[name].append(
                    uncropped_percent - _compute_porosity_percent(cropped_labels[:, mask])
                )
        summary = ", ".join(f"{name} {max(values, key=abs):+.3f}" for name, values in differences.items())
        cropped_percent = _compute_porosity_percent(cropped_labels)
        print(f"uncropped minus cropped at {cropped_percent:.1f}%, worst of three: {summary}")


def _report_intensity_invariance(model):
    for fractions in ((0, 0), PHASE_FRACTIONS[1], PHASE_FRACTIONS[4]):
        volume, true_labels = generate_coupon(*fractions, 7000, (16, 384, 384), air_margin_px=0)
        labels, _ = _segment_volume(volume, model)
        variants = volume * np.int16(90) - 9000, volume * 1e-3 + 7, np.rint(volume * 0.6 + 20).astype("u1")
        changed_fraction = max((_segment_volume(variant, model)[0] != labels).mean() for variant in variants)
        true_percent, measured_percent = map(_compute_porosity_percent, (true_labels, labels))
        print(
            f"true {true_percent:.3f}%, measured {measured_percent:.3f}%; "
            f"other intensity scales change {changed_fraction:.3%} of the labels"
        )


def _report_degraded_scans(model):
    default = ScannerModel()
    scanners = {
        "as in training": default,
        **{
            f"{factor} times the noise": ScannerModel(noise=factor * default.noise)
            for factor in (1.2, 1.5, 4)
        },
        **{f"blur of {blur}, not {default.blur}": ScannerModel(blur=blur) for blur in (0.9, 1.0, 1.25)},
        **{
            f"{factor} times the cupping": ScannerModel(cupping=factor * default.cupping)
            for factor in (2, 3, 5)
        },
    }
    coupons = [
        (*fractions, margin) for fractions in (*PHASE_FRACTIONS, (0.01, 0.19)) for margin in AIR_MARGINS_PX
    ]
    unflagged_by_scanner = {name: [] for name in scanners}
    for index, (void_fraction, dry_fraction, air_margin_px) in enumerate(coupons):
        specimen = np.pad(np.ones((384 - 2 * air_margin_px,) * 2, bool), air_margin_px)
        laminate = generate_laminate((8, 384, 384), [void_fraction], [dry_fraction], 8000 + index)
        attenuation, true_labels = apply_specimen_mask(*laminate, specimen)
        reference_mcc = _compute_mcc(
            _segment_volume(simulate_scan(attenuation, index), model)[0], true_labels
        )
        for name, scanner in scanners.items():
            labels, is_flagged = _segment_volume(simulate_scan(attenuation, index, scanner), model)
            if not is_flagged:
                unflagged_by_scanner[name].append(
                    (reference_mcc - _compute_mcc(labels, true_labels), dry_fraction)
                )
    for name, unflagged in unflagged_by_scanner.items():
        large_losses = [
            f"{losses.max():.3f} at {dry_fraction:.1%} dry"
            for losses, dry_fraction in unflagged
            if losses.max() > MAX_MCC_LOSS
        ]
        void_loss, dry_loss = np.max([losses for losses, _ in unflagged], axis=0) if unflagged else (0, 0)
        print(
            f"{name}: {len(coupons) - len(unflagged)} of {len(coupons)} are out of distribution; "
            f"the others lose at most {void_loss:.3f} MCC on voids and {dry_loss:.3f} on dry areas; "
            f"over {MAX_MCC_LOSS}: {large_losses or 'none'}"
        )


def _report_quantization_error(model, float32_model):
    mcc_losses, porosity_changes = [], []
    for index, fractions in enumerate(PHASE_FRACTIONS * 2):
        volume, true_labels = generate_coupon(
            *fractions, 7100 + index, (16, 384, 384), AIR_MARGINS_PX[index % 2]
        )
        labels, float32_labels = _segment_volume(volume, model)[0], _segment_volume(volume, float32_model)[0]
        mcc_losses.append(
            (_compute_mcc(float32_labels, true_labels) - _compute_mcc(labels, true_labels)).max()
        )
        porosity_changes.append(
            abs(_compute_porosity_percent(labels) - _compute_porosity_percent(float32_labels))
        )
    print(
        f"against float32, on {len(mcc_losses)} coupons: "
        f"at most {max(mcc_losses):.4f} MCC and {max(porosity_changes):.4f} points of porosity"
    )


def main():
    """Print the result of every check."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    args = parser.parse_args()
    model = load_unmarked_model(args.model)
    _report_sound_coupons(model)
    _report_unknown_pixel_size(model)
    _report_specimen_detection(model)
    _report_intensity_invariance(model)
    _report_degraded_scans(model)
    _report_quantization_error(model, ct.load_model(args.model, exact=True))


if __name__ == "__main__":
    main()
