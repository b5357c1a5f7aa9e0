"""Measure how often the 95% interval covers the truth, on whole scans, crops and boxes of four materials.

    python benchmarks/ct_intervals.py REAL_DATA WORK_DIRECTORY [--seed N]

A crop is a part that is saved as a scan of its own, and a box is the same kind of part selected with --box.
The real parts come from slices that the models were neither trained nor tuned on.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import tifffile
from ct_materials import (
    CEMENT_THRESHOLD,
    CEMENT_TRAINING_SLICES,
    MATERIALS,
    add_directory_arguments,
    prepare_material,
)

from plyscope import ct
from plyscope.ct.datasets.loading import load_dataset_phases, load_split
from plyscope.ct.phases import is_porous
from plyscope.ct.synthetic.sample import generate_coupon
from plyscope.ct.types import OUTSIDE_LABEL

# Void and dry fractions.
PHASE_FRACTIONS = [(0, 0.01), (0.003, 0.003), (0.01, 0.005), (0.015, 0.02), (0.056, 0.18), (0.26, 0.19)]
COUPON_COUNT = 60
PART_COUNT = 20  # crops of each material, and as many boxes
FIRST_WEAVE_TEST_SLICE = 110


def _generate_coupons(rng, count, air_margins_px):
    for index in range(count):
        fractions = PHASE_FRACTIONS[index % len(PHASE_FRACTIONS)]
        shape = (32, *rng.integers(192, 321, 2).tolist())
        air_margin_px = air_margins_px[index // len(PHASE_FRACTIONS) % len(air_margins_px)]
        yield generate_coupon(*fractions, int(rng.integers(10**4, 10**9)), shape, air_margin_px)


def _load_test_volumes(name, real_data, rng):
    """Return (volume, labels, first test slice) for each part to draw."""
    if name == "sample":
        return [(*coupon, 0) for coupon in _generate_coupons(rng, PART_COUNT, [0])]
    if name == "cement":
        volume = tifffile.imread(real_data / "ct/scans/cement.tif")
        return [(volume, (volume < CEMENT_THRESHOLD).astype(np.uint8), CEMENT_TRAINING_SLICES)] * PART_COUNT
    if name == "weave":
        arrays = (tifffile.imread(real_data / f"ct/weave-volume/{stem}.tif") for stem in ("scan", "labels"))
        return [(*arrays, FIRST_WEAVE_TEST_SLICE)] * PART_COUNT
    patches = load_split(real_data / "ct/sandstone/test", load_dataset_phases(real_data / "ct/sandstone"))
    return [(patch.image[None], patch.labels[None], 0) for patch in patches] * (PART_COUNT // len(patches))


def _draw_part(shape, first_slice, rng):
    """Draw a box with at least half of the length on each axis."""
    box = []
    for start, stop in zip((first_slice, 0, 0), shape, strict=True):
        length = int(rng.integers((stop - start + 1) // 2, stop - start + 1))
        offset = int(rng.integers(start, stop - length + 1))
        box.append(slice(offset, offset + length))
    return tuple(box)


def _generate_cases(name, real_data, rng):
    """Yield the kind, the scan, the box or None, and the true labels of the inspected voxels."""
    if name == "sample":
        for volume, labels in _generate_coupons(rng, COUPON_COUNT, [0, 24]):
            yield "whole", volume, None, labels
    for volume, labels, first_slice in _load_test_volumes(name, real_data, rng):
        crop, box = (_draw_part(volume.shape, first_slice, rng) for _ in range(2))
        yield "crop", volume[crop].copy(), None, labels[crop]
        yield "box", volume, [(axis.start, axis.stop) for axis in box], labels[box]


def _score_case(model, volume, box, labels):
    """Return whether the scan is flagged, whether it is covered, its error and its interval's half-width.

    Without a porous phase, every phase must be covered, and the error and the width are means.
    """
    pixel_size_um = model.manifest.pixel_size_um
    config = ct.SegmentConfig(box=box, voxel_size=pixel_size_um and f"{pixel_size_um[1]}um")
    with tempfile.TemporaryDirectory() as directory:
        result = ct.segment(volume, model, Path(directory, "out"), config)
    labels, phases = labels[labels != OUTSIDE_LABEL], model.manifest.phases
    if porosity := result.porosity:
        is_pore = np.isin(labels, [label for label, name in enumerate(phases) if is_porous(name)])
        rows = [(100 * is_pore.mean(), porosity.percent, porosity.low_percent, porosity.high_percent)]
    else:
        rows = [
            (
                100 * (labels == phase.label).mean(),
                phase.fraction_percent,
                phase.low_percent,
                phase.high_percent,
            )
            for phase in result.phases.values()
        ]
    true, measured, low, high = np.transpose(rows)
    is_flagged = result.unfamiliar or (high - low).max() == 100
    return (
        is_flagged,
        ((low <= true) & (true <= high)).all(),
        abs(measured - true).mean(),
        (high - low).mean() / 2,
    )


def _print_row(title, scores):
    scores = np.array(scores, float)
    unflagged = scores[scores[:, 0] == 0]
    error, half_width = unflagged[:, 2:].mean(axis=0) if len(unflagged) else (np.nan, np.nan)
    print(
        f"| {title} | {len(scores)} | {len(scores) - len(unflagged)} | {unflagged[:, 1].sum():.0f} of "
        f"{len(unflagged)} | {error:.2f} | {half_width:.3f} |",
        flush=True,
    )


def main():
    """Print one table row per material and kind of scan."""
    parser = argparse.ArgumentParser(description=__doc__)
    add_directory_arguments(parser)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--materials", nargs="+", choices=MATERIALS, default=MATERIALS)
    args, all_scores = parser.parse_args(), []
    print("| Scans | Count | Not trusted | Others covered | Mean absolute error | Mean half-width |")
    for name in args.materials:
        _, model = prepare_material(name, args.real_data, args.work_directory)
        scores_by_kind = defaultdict(list)
        for kind, *case in _generate_cases(name, args.real_data, np.random.default_rng(args.seed)):
            scores_by_kind[kind].append(_score_case(model, *case))
        for kind, scores in scores_by_kind.items():
            _print_row(f"{name}, {kind}", scores)
            all_scores += scores
    _print_row("all", all_scores)


if __name__ == "__main__":
    main()
