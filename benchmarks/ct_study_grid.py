"""Run all 720 trials of the paper's grid on the CPU at a tiny size, and measure the runner's overhead.

python benchmarks/ct_study_grid.py [--keep DIRECTORY]
"""

import argparse
import contextlib
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from plyscope.ct.study.config import PAPER_ARCHITECTURES, RunnerConfig, StudyConfig, StudyInputs
from plyscope.ct.synthetic.phantom import generate_laminate
from plyscope.ct.synthetic.sample import write_synthetic_scan
from plyscope.ct.synthetic.scanner import simulate_scan
from plyscope.pipeline.studies.ct_runner import StudyRunner

PATCH_SIZE = 32
TINY_SETTINGS = {"width": 1 / 32, "patch_size": PATCH_SIZE, "epochs": 1}


def write_dataset(directory: Path) -> None:
    """Write a synthetic dataset with the paper's patch counts, three test regions and a labeled scan."""
    attenuation, labels = generate_laminate((2, 14 * PATCH_SIZE, 12 * PATCH_SIZE), [0.15], [0.2], 0)
    scan = simulate_scan(attenuation, 0)
    splits = ["train"] * 100 + ["control"] * 20 + [f"test/region{number}" for number in (1, 2, 3)] * 8
    for split, (row, column) in zip(splits, np.ndindex(12, 12), strict=True):
        top, left = row * PATCH_SIZE, column * PATCH_SIZE
        for subdirectory, volume in (("images", scan), ("masks", labels)):
            path = directory / split / subdirectory / f"patch-{row}-{column}.tif"
            write_synthetic_scan(path, volume[0, top : top + PATCH_SIZE, left : left + PATCH_SIZE])
    for subdirectory, volume in (("scans", scan), ("labels", labels)):
        path = directory / subdirectory / "validation.tif"
        write_synthetic_scan(path, volume[:, -2 * PATCH_SIZE :, : 2 * PATCH_SIZE])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep", type=Path, help="a new directory in which to keep the study and its MLflow store"
    )
    args = parser.parse_args()
    inputs = StudyInputs()
    config = StudyConfig(preset="paper", arch=list(PAPER_ARCHITECTURES), **TINY_SETTINGS)
    if args.keep:
        args.keep.mkdir(parents=True)
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        contextlib.chdir(args.keep or temporary_directory),
    ):
        write_dataset(inputs.dataset)
        study = StudyRunner(inputs, config, RunnerConfig(), Path("study")).run(track=True)
        start_time = time.perf_counter()
        resumed_study = StudyRunner(inputs, config, RunnerConfig(), Path("study")).run(track=True)
        resume_seconds = time.perf_counter() - start_time
        weight_file_count = len(list(Path("study").rglob("*.safetensors")))

    trial_count, status_counts = len(study.trials), Counter(result.status for result in study.trials)
    scored_count = sum(bool(entry.scores) for entry in study.models)
    training_seconds = sum(result.history.seconds for result in study.trials)
    # Building the network, transferring and caching the result, logging to MLflow, and idle time.
    overhead_seconds = study.seconds["trials"] * study.worker_count - training_seconds
    print(f"{trial_count} trials on {study.worker_count} workers:", dict(status_counts))
    print(f"{scored_count} models scored, {weight_file_count} weight files kept")
    print("seconds:", {stage: round(seconds, 1) for stage, seconds in study.seconds.items()})
    print(f"training loop, per trial: {training_seconds / trial_count:.3f} s")
    print(f"overhead, per trial: {overhead_seconds / trial_count:.3f} s")
    print(f"a second run repeats {resumed_study.trials_run} trials and takes {resume_seconds:.1f} s")


if __name__ == "__main__":
    main()
