"""Print and plot the test MCC against the number of annotated training patches.

    python benchmarks/ct_patches.py NAME=DATASET... -o PLOT [--draws 2]

Each draw uses another seed, and another subset of the patches if the dataset has more than are needed.
"""

import argparse
from pathlib import Path

import numpy as np
from ct_accuracy import create_single_threaded_pool, tabulate_metric, train_and_score
from ct_datasets import load_dataset_subset

from plyscope.core.progress import set_progress_callback
from plyscope.core.reporting.charts import create_chart

PATCH_COUNTS = (5, 10, 25, 50, 100)


def _score_draw(directory, patch_count, draw_index):
    with set_progress_callback(lambda step, fraction: None):  # hides the progress bars
        return train_and_score(load_dataset_subset(directory, patch_count, draw_index), draw_index)[0]


def _report_curves(axes, runs_by_count):
    """Print all regions, and plot the first, which in the sample has the fewest voids."""
    patch_counts = list(runs_by_count)
    columns = list(runs_by_count[patch_counts[0]][0])
    mcc = np.array([tabulate_metric(runs, "mcc") for runs in runs_by_count.values()])
    for column, column_mcc in zip(columns, np.moveaxis(mcc, -1, 0), strict=True):
        means = column_mcc.mean(axis=1)
        print(
            f"  {column}:", *(f"{count} {mean:.3f};" for count, mean in zip(patch_counts, means, strict=True))
        )
        if column.split()[0] == columns[0].split()[0]:
            axes.plot(patch_counts, means, "o-", label=column.split()[-1])
            axes.fill_between(patch_counts, column_mcc.min(axis=1), column_mcc.max(axis=1), alpha=0.2)
    axes.set(xscale="log", xlabel="training patches", xlim=(4, 125), ylim=(0.65, 1))
    axes.minorticks_off()
    axes.set_xticks(PATCH_COUNTS, PATCH_COUNTS)
    axes.grid(axis="y", alpha=0.3)
    axes.legend(loc="lower right")


def main():
    """Train on every subset, and write one panel per dataset."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("-o", "--out", type=Path, required=True)
    parser.add_argument("--draws", type=int, default=2)
    args = parser.parse_args()
    with create_single_threaded_pool() as pool, create_chart() as chart:
        futures_by_dataset = {}
        for name, directory in (argument.split("=", 1) for argument in args.datasets):
            available_count = len(load_dataset_subset(directory, max(PATCH_COUNTS)).train)
            futures_by_dataset[name] = {
                count: [pool.submit(_score_draw, directory, count, index) for index in range(args.draws)]
                for count in PATCH_COUNTS
                if count <= available_count
            }
        panels = chart.figure.subplots(1, len(futures_by_dataset), sharey=True, squeeze=False)[0]
        for axes, (name, futures_by_count) in zip(panels, futures_by_dataset.items(), strict=True):
            print(name, flush=True)
            runs_by_count = {
                count: [future.result() for future in futures] for count, futures in futures_by_count.items()
            }
            _report_curves(axes, runs_by_count)
            axes.set_title(name)
        panels[0].set_ylabel("test MCC")
        chart.figure.savefig(args.out, dpi=120)


if __name__ == "__main__":
    main()
