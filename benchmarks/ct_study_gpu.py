"""Compare the GPU's losses with the CPU's, measure its throughput, and extrapolate to the paper's grid.

    python benchmarks/ct_study_gpu.py [DATASET] [--trials-per-gpu 2 4 8]

Exits with 1 if the GPU's control losses do not match the CPU's. `--dry-run` runs the same steps on the CPU at
a tiny size, which tests this script and measures nothing.
"""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from operator import attrgetter
from pathlib import Path

import torch

from plyscope.core.execution.process_pool import ProcessPool, assign_worker_devices
from plyscope.core.execution.scheduler import TaskFailure, run_tasks
from plyscope.ct.study.config import StudyConfig, StudyInputs
from plyscope.ct.study.data import StudyData, load_study_data
from plyscope.ct.study.estimate import TYPICAL_EPOCH_COUNT
from plyscope.ct.study.grid import Trial, build_grid_trials
from plyscope.ct.study.trial import TrialResult, run_trial

CPU_DEVICE = ""  # the value of CUDA_VISIBLE_DEVICES that hides every GPU
# Applies to the median ratio. Single trials deviate more, since dropout masks and rounding differ.
LOSS_RATIO_TOLERANCE = 0.05
SAMPLE_SETTINGS = {
    "preset": "paper",
    "set_size": [25],
    "optimizer": ["adam"],
    "learning_rate": [1e-3],
    "epochs": 5,
}
NARROW_SETTINGS = {"width": 1 / 8, "factor": [0.5], "batch_norm": [True]}
DRY_RUN_SETTINGS = {"width": 1 / 32, "patch_size": 32, "epochs": 1}


def time_trials(
    data: StudyData, trials: Sequence[Trial], devices: Sequence[str | None]
) -> tuple[list[TrialResult], float]:
    """Run trials on one worker per device. Return the results in order, and the seconds after warm-up."""
    with closing(ProcessPool(data, devices)) as pool:
        warm_up_trial = trials[0].model_copy(update={"epochs": 1})
        list(run_tasks(pool, run_trial, devices, lambda device: (warm_up_trial, 0.0)))
        start_time = time.perf_counter()
        outcomes = dict(run_tasks(pool, run_trial, trials, lambda trial: (trial, 0.0), attrgetter("name")))
        seconds = time.perf_counter() - start_time
    if any(isinstance(outcome, TaskFailure) for outcome in outcomes.values()):
        sys.exit(f"A trial failed with {len(devices)} concurrent trial(s).")
    return [outcomes[trial][0] for trial in trials], seconds


def compute_median_loss_ratio(results: Sequence[TrialResult], references: Sequence[TrialResult]) -> float:
    """Return the median ratio of each result's control loss to that of its reference."""
    pairs = zip(results, references, strict=True)
    return statistics.median(result.sort_key[0] / reference.sort_key[0] for result, reference in pairs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", type=Path, default=StudyInputs().dataset)
    parser.add_argument("--trials-per-gpu", type=int, nargs="+", default=[2, 4, 8])
    parser.add_argument("--dry-run", action="store_true")
    args = parser.parse_args()
    if not (torch.cuda.is_available() or args.dry_run):
        sys.exit("No CUDA GPU is available, so nothing was measured.")
    overrides = DRY_RUN_SETTINGS if args.dry_run else {}
    data = load_study_data(StudyInputs(dataset=args.dataset), StudyConfig(**SAMPLE_SETTINGS | overrides))
    overrides = overrides | {"set_size": list(data.training_sets)}  # a small dataset reduces the set size
    device = CPU_DEVICE if args.dry_run else assign_worker_devices(1, 1, worker_count=1)[0]
    print("Device:", "cpu (dry run)" if args.dry_run else torch.cuda.get_device_name())

    narrow_trials = build_grid_trials(StudyConfig(**SAMPLE_SETTINGS | NARROW_SETTINGS | overrides))
    cpu_worker_count = min(len(assign_worker_devices(0, 2**31)), len(narrow_trials))
    cpu_results, _ = time_trials(data, narrow_trials, [CPU_DEVICE] * cpu_worker_count)
    loss_ratio = compute_median_loss_ratio(time_trials(data, narrow_trials, [device])[0], cpu_results)
    print(
        f"Control loss relative to the CPU, median of {len(narrow_trials)} narrow networks: {loss_ratio:.3f}"
    )

    sample_trials = build_grid_trials(StudyConfig(**SAMPLE_SETTINGS | overrides))
    paper_trials = build_grid_trials(StudyConfig(preset="paper"))
    grid_step_count = sum(TYPICAL_EPOCH_COUNT * trial.set_size for trial in paper_trials)
    for concurrency in dict.fromkeys([1, *args.trials_per_gpu]):
        results, seconds = time_trials(data, sample_trials, [device] * concurrency)
        if concurrency == 1:
            sequential_results, sequential_seconds = results, seconds
        hours = grid_step_count * seconds / sum(result.step_count for result in results) / 3600
        print(
            f"{concurrency} concurrent: {3600 * len(sample_trials) / seconds:,.0f} short trials per hour, "
            f"{sequential_seconds / seconds:.2f} times the sequential throughput, "
            f"at {compute_median_loss_ratio(results, sequential_results):.3f} times its control loss. "
            f"Extrapolated to {len(paper_trials)} trials of {TYPICAL_EPOCH_COUNT} epochs: {hours:.1f} hours."
        )
    return 0 if math.isclose(loss_ratio, 1, abs_tol=LOSS_RATIO_TOLERANCE) else 1


if __name__ == "__main__":
    sys.exit(main())
