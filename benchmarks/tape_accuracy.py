"""Score a tape architecture and the baselines on held-out specimens, over several seeds.

    python benchmarks/tape_accuracy.py [DATASET] [--arch NAME] [--seeds 0 1 2]

Without DATASET it uses the synthetic sample. A seed determines the weights and the held-out specimens. If a
class has one scan, its held-out block is the same for all seeds.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np

from plyscope.cli.flags import add_config_flags, build_config
from plyscope.tape.config import DatasetConfig, FitConfig
from plyscope.tape.datasets.splitting import split_dataset
from plyscope.tape.inference.window_outputs import compute_window_outputs
from plyscope.tape.networks.novelty import NOVELTY_THRESHOLD
from plyscope.tape.study.baselines import score_baselines
from plyscope.tape.study.open_set import compute_detection_rates
from plyscope.tape.study.runner import load_dataset_or_sample
from plyscope.tape.training.scoring import score_model
from plyscope.tape.training.trainer import train_model


def measure_metrics(dataset, config):
    """Train one model, and return its scores, the baselines' scores and the novelty detection rates."""
    training_set, test_set = split_dataset(dataset, config.split, config.split_seed)
    start_time = time.perf_counter()
    model, _ = train_model(training_set, config)
    metrics = {"seconds": time.perf_counter() - start_time, **score_model(model, test_set).to_metrics()}
    outputs = compute_window_outputs(model, test_set.windows)
    if outputs.probabilities is not None:
        is_known = outputs.class_distances[np.arange(len(test_set)), test_set.labels] <= NOVELTY_THRESHOLD
        is_correct = outputs.probabilities.argmax(axis=1) == test_set.labels
        metrics["accuracy_with_unknown_as_error"] = np.mean(is_known & is_correct)
    for name, scores in score_baselines(training_set, test_set, config.seed).items():
        metrics[name] = scores.delta_dic_mean if scores.accuracy is None else scores.accuracy
    if detection_rates := compute_detection_rates(dataset, config.seed).values():
        metrics["unknown_detected"] = statistics.mean(detection_rates)
        metrics["unknown_detected_worst_class"] = min(detection_rates)
    return metrics


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    add_config_flags(parser, FitConfig, ["arch", "split", "steps"])
    add_config_flags(parser, DatasetConfig)
    args = parser.parse_args()

    dataset = load_dataset_or_sample(args.dataset, build_config(args, DatasetConfig))
    config = build_config(args, FitConfig)
    runs = [
        measure_metrics(dataset, config.model_copy(update={"seed": seed, "split_seed": seed}))
        for seed in args.seeds
    ]
    for key in runs[0]:
        values = [round(float(metrics[key]), 4) for metrics in runs]
        print(f"{key:32}{statistics.mean(values):10.4f}  {json.dumps(values)}")


if __name__ == "__main__":
    main()
