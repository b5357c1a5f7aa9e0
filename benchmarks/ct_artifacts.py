"""Measure the detection and false-alarm rates of the slice checks, on synthetic coupons.

    python benchmarks/ct_artifacts.py MODEL [--seed 1000] [--count 20] [--only sound streaks ...]

MODEL is a bundle trained on the sample. The porosity limit is the default of 2%.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import ndimage

from plyscope import ct
from plyscope.core.progress import set_progress_callback
from plyscope.ct.segmentation.segmenter import Segmenter
from plyscope.ct.synthetic.artifacts import ARTIFACT_GENERATORS
from plyscope.ct.synthetic.phantom import VOXEL_SIZE_UM, generate_laminate
from plyscope.ct.synthetic.sample import write_synthetic_scan
from plyscope.ct.synthetic.scanner import AIR_INTENSITY, CONTRAST, simulate_scan
from plyscope.ct.volume import create_scan_from_array

SHAPE = (16, 192, 224)
CHECK_CODES = {
    "clipped_bright_intensities",
    "clipped_dark_intensities",
    "constant_slices",
    "dense_inclusion",
    "ring_artifacts",
    "slice_flicker",
    "streak_artifacts",
}
SHAPE_NAMES = ("flat", "cropped", "round", "L-shaped", "curved", "tilted", "tube", "honeycomb")


def _create_mask(name, shape):
    """Return the (rows, columns) cross-section of a coupon."""
    y, x = np.ogrid[: shape[1], : shape[2]]
    y, x, size = y - shape[1] / 2, x - shape[2] / 2, min(shape[1:]) / 2
    flat, radius = (abs(y) < shape[1] * 0.4) & (abs(x) < shape[2] * 0.4), np.hypot(y, x)
    return {
        "flat": flat,
        "cropped": np.ones(shape[1:], bool),
        "round": radius < 0.85 * size,
        "L-shaped": flat & ((y > 0) | (x < 0)),
        "curved": (abs(np.hypot(y - 2 * size, x) - 2 * size) < 0.45 * size) & (abs(x) < shape[2] * 0.4),
        "tilted": (abs(0.94 * y + 0.34 * x) < 0.5 * size) & (abs(0.94 * x - 0.34 * y) < 0.8 * size),
        "tube": (radius < 0.9 * size) & (radius > 0.4 * size),
        "honeycomb": flat & (np.hypot((y + 24) % 48 - 24, (x + 24) % 48 - 24) > 13),
    }[name]


def _create_coupon(rng, name, shape=SHAPE):
    """Return the attenuation of a coupon with at most 1.2% porosity, and its cross-section."""
    mask = _create_mask(name, shape)
    while True:
        void_fraction, dry_fraction = rng.uniform(0.002, 0.005, 2)
        attenuation, labels = generate_laminate(
            shape, [void_fraction], [dry_fraction], int(rng.integers(2**31))
        )
        if (labels[:, mask] > 0).mean() <= 0.012:
            return attenuation * mask, mask


def _scan_coupon(rng, attenuation):
    return simulate_scan(attenuation, int(rng.integers(2**31)))


@cache
def _create_sound_scan(seed, index):
    rng = np.random.default_rng([seed, index])
    return _scan_coupon(rng, _create_coupon(rng, SHAPE_NAMES[index % 3])[0])


def _inspect_volume(model, volume):
    with tempfile.TemporaryDirectory() as directory:
        write_synthetic_scan(Path(directory, "scan.tif"), volume)
        return ct.segment(Path(directory, "scan.tif"), model, Path(directory, "out"))


def _collect_findings(model, volume):
    scan = create_scan_from_array(volume)
    scan.voxel_size = (VOXEL_SIZE_UM,) * 3
    segmenter = Segmenter(scan, model, ct.SegmentConfig())
    for _ in segmenter:
        pass
    return [finding for finding in segmenter.findings if finding.code in CHECK_CODES]


def _print_verdicts(title, results):
    verdicts = Counter(result.verdict for result in results)
    codes = Counter(finding.code for result in results for finding in result.findings)
    counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in ("pass", "review", "fail"))
    print(f"{title}: {counts}; {dict(codes)}", flush=True)


def _report_sound(model, seed, count):
    """Count findings on sound coupons of every shape. The last two have 1000 slices and 700 × 700 pixels."""
    shapes = [((8, 96, 128), SHAPE, (8, 320, 384))[index % 3] for index in range(10 * count - 2)]
    alarms = []
    for index, shape in enumerate([*shapes, (8, 700, 700), (1000, 128, 160)]):
        rng, name = np.random.default_rng([seed, index, 1]), SHAPE_NAMES[-1 - index % len(SHAPE_NAMES)]
        findings = _collect_findings(model, _scan_coupon(rng, _create_coupon(rng, name, shape)[0]))
        alarms += [(index, name, shape, [finding.code for finding in findings])] if findings else []
    print(f"sound coupons with a finding: {len(alarms)} of {10 * count}; {alarms}", flush=True)


def _report_artifact(kind, model, seed, count):
    for amplitude in (0.08, 0.2, 0.4, 0.7, 1.0):
        results = []
        for index in range(count):
            rng = np.random.default_rng([seed, index, int(100 * amplitude)])
            volume = ARTIFACT_GENERATORS[kind](_create_sound_scan(seed, index), amplitude, rng)
            results.append(_inspect_volume(model, volume))
        _print_verdicts(f"sound with {kind} of {amplitude}", results)


def _draw_lookalike(kind, rng, mask, density):
    """Return the voxels of a real defect that resembles an artifact, and takes up at least 4.5%."""
    z, y, x = np.ogrid[: SHAPE[0], : SHAPE[1], : SHAPE[2]]
    y, x, angle = y - SHAPE[1] / 2, x - SHAPE[2] / 2, rng.uniform(0, np.pi)
    distance = {
        "slice plane": abs(z - rng.uniform(3, SHAPE[0] - 4)),
        "straight": abs(y * np.cos(angle) - x * np.sin(angle) - rng.uniform(-30, 30)),
        "concentric": abs(np.hypot(y, x) - rng.uniform(40, 65)),
    }[kind]
    distance = np.broadcast_to(distance, SHAPE)
    # The defect spans the slices that it is in, or has a skin. The end slices hold the coupon together.
    section = (
        ndimage.binary_erosion(mask, iterations=6) if kind == "slice plane" or rng.random() < 0.5 else mask
    )
    interior = section & (z >= 3) & (z < SHAPE[0] - 3)
    fraction = rng.uniform(0.045, 0.08) * SHAPE[0] * mask.sum() / interior.sum()
    return (distance <= np.quantile(distance[interior], fraction)) & interior


def _report_lookalikes(model, seed, count):
    for kind in ("slice plane", "straight", "concentric"):
        for name, density in (("crack", 0.0), ("dry layer", 0.55)):
            results = []
            for index in range(count):
                rng = np.random.default_rng([seed, index, 2])
                attenuation, mask = _create_coupon(rng, SHAPE_NAMES[index % 3])
                is_defect = _draw_lookalike(kind, rng, mask, density)
                attenuation[is_defect] = density * (1 + 5 * (attenuation[is_defect] - 1).clip(-0.1))
                volume = _scan_coupon(rng, attenuation)
                if index % 2:  # with the artifact that is corrected, so that its correction is active
                    volume = ARTIFACT_GENERATORS["rings" if kind == "concentric" else "flicker"](
                        volume, 0.1, rng
                    )
                results.append(_inspect_volume(model, volume))
            _print_verdicts(f"{kind} {name}", results)


def _report_inclusions(model, seed, count):
    for size in ((1, 2, 2), (2, 3, 3), (4, 6, 6), (8, 60, 60)):
        hits = defaultdict(int)
        for index in range(count // 2):
            rng = np.random.default_rng([seed, index, 3])
            attenuation, mask = _create_coupon(rng, SHAPE_NAMES[index % 2])
            # A third touch the surface or the scan's border.
            rows, columns = (np.flatnonzero(mask.any(axis=axis)) for axis in (1, 0))
            start = [
                rng.integers(SHAPE[0] - size[0] + 1),
                rng.choice(rows[: -size[1]]),
                rng.choice(columns[: -size[2]]),
            ]
            start[1] = rows[0] if index % 3 == 0 else start[1]
            for density in (1.4, 1.7, 2.0, 4.0):
                attenuation[tuple(slice(a, a + n) for a, n in zip(start, size, strict=True))] = density
                hits[density] += any(
                    finding.code == "dense_inclusion"
                    and np.all(np.less(finding.locations[0].start, np.add(start, size)))
                    and np.all(np.greater(finding.locations[0].stop, start))
                    for finding in _collect_findings(model, _scan_coupon(rng, attenuation))
                )
        print(
            f"inclusions of {size} voxels that are located, of {count // 2}, by density: {dict(hits)}",
            flush=True,
        )


def _report_clipping(model, seed, count):
    material = AIR_INTENSITY + CONTRAST
    for low, high in ((-1, 1), (-0.8, 1), (-2, 0.22), (-0.6, 1), (-0.4, 1), (-0.15, 1), (-2, 0.05)):
        sound, porous = [], []
        for index in range(count // 2):
            rng = np.random.default_rng([seed, index, 4])
            attenuation = generate_laminate(SHAPE, [0.035], [0.015], seed + index)[0]
            failing = _scan_coupon(rng, attenuation * _create_mask(SHAPE_NAMES[index % 3], SHAPE))
            for results, volume in ((sound, _create_sound_scan(seed, index)), (porous, failing)):
                clipped = volume.clip(round(material + low * CONTRAST), round(material + high * CONTRAST))
                results.append(_inspect_volume(model, clipped))
        _print_verdicts(f"clipped to {low}..{high}, sound", sound)
        _print_verdicts(f"clipped to {low}..{high}, 5% porosity", porous)


def _report_truncation(model, seed, count):
    results = []
    for index in range(count):
        volume, rng = _create_sound_scan(seed, index).copy(), np.random.default_rng([seed, index, 5])
        start = int(rng.uniform(0.2, 0.95) * volume.size)
        volume.ravel()[start : start + volume[0].size if index % 2 else None] = rng.choice([0, 0, 128, 255])
        results.append(_inspect_volume(model, volume))
    _print_verdicts("sound, with a constant part", results)


REPORTS = {
    "sound": _report_sound,
    **{kind: partial(_report_artifact, kind) for kind in ARTIFACT_GENERATORS},
    "lookalikes": _report_lookalikes,
    "inclusions": _report_inclusions,
    "clipping": _report_clipping,
    "truncation": _report_truncation,
}


def main():
    """Print the selected reports."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--count", type=int, default=20, help="scans per row")
    parser.add_argument("--only", nargs="+", choices=REPORTS, default=list(REPORTS))
    args = parser.parse_args()
    with set_progress_callback(lambda *_: None):
        for name in args.only:
            REPORTS[name](ct.load_model(args.model), args.seed, args.count)


if __name__ == "__main__":
    main()
