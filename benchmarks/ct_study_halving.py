"""Compare successive halving with grid search, on one architecture's 24 settings at a reduced size.

python benchmarks/ct_study_halving.py [DATASET] [--arch unet] [--seed 1]
"""

import argparse
import tempfile
from pathlib import Path

from plyscope.ct.study.config import RunnerConfig, StudyConfig, StudyInputs
from plyscope.pipeline.studies.ct_runner import StudyRunner

REDUCED_SETTINGS = {"set_size": [25], "width": 1 / 16, "patch_size": 32, "epochs": 100, "scan_slices": 1}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", type=Path, default=StudyInputs().dataset)
    parser.add_argument("--arch", default="unet")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--keep", type=Path, help="a directory for the two studies, so that they can resume")
    args = parser.parse_args()
    inputs, runner_config = StudyInputs(dataset=args.dataset), RunnerConfig(workers=args.workers)
    losses, step_counts = {}, {}
    for search in ("grid", "halving"):
        config = StudyConfig(
            preset="paper", arch=[args.arch], seed=args.seed, search=search, **REDUCED_SETTINGS
        )
        with tempfile.TemporaryDirectory() as temporary_directory:
            output_directory = Path(args.keep or temporary_directory, search)
            results = StudyRunner(inputs, config, runner_config, output_directory).run().trials
        losses[search], best_name = min(result.sort_key for result in results)
        step_counts[search] = sum(result.step_count for result in results)
        print(f"{search}: control loss {losses[search]:.4f} by {best_name}, in {step_counts[search]:,} steps")
    loss_ratio, step_ratio = losses["halving"] / losses["grid"], step_counts["halving"] / step_counts["grid"]
    print(f"halving is {loss_ratio - 1:.1%} above the grid's lowest loss, in {step_ratio:.1%} of its steps")


if __name__ == "__main__":
    main()
