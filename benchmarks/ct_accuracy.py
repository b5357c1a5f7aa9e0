"""Compare the test scores of the default recipe, with 25 training patches, with those of its peers.

    python benchmarks/ct_accuracy.py DATASET... [--seeds 3]

DATASET is a directory, or `rare` for synthetic patches with 0.3% voids. The paper's U-Net is trained once per
dataset, and cached in benchmarks/.cache. These are test scores: select settings on control scores only.
"""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import ct_peers
import numpy as np
import torch
from ct_datasets import generate_rare_void_dataset, load_dataset_subset

from plyscope import ct
from plyscope.ct.metrics.confusion import compute_confusion_matrix, compute_phase_scores
from plyscope.ct.study.baselines import fit_baselines
from plyscope.ct.training.bundling import TrainingMetadata, create_bundle
from plyscope.ct.training.preparation import prepare_dataset
from plyscope.ct.training.trainer import train_network
from plyscope.ct.workflows.evaluate import score_regions


def train_and_score(dataset, seed):
    """Train a model with the default recipe, and score it on the test regions.

    Parameters
    ----------
    dataset
        The dataset.
    seed
        The training seed.

    Returns
    -------
    scores, float32_scores : dict
        Phase scores by ``"REGION PHASE"``, with the default backend and in float32.
    training_seconds : float
        The time to train and to create the bundle.
    """
    config, start_time = ct.TrainConfig(seed=seed), time.perf_counter()
    data = prepare_dataset(dataset)
    network, _ = train_network(data, config)
    with tempfile.TemporaryDirectory() as directory:
        metadata = TrainingMetadata(config.arch, config.width, True, config.crop, "", {})
        create_bundle(network, data, metadata, Path(directory))
        training_seconds = time.perf_counter() - start_time
        models = [ct.load_model(directory, exact=exact) for exact in (False, True)]
    evaluations = (score_regions(model, dataset.test)[0] for model in models)
    scores, float32_scores = (
        _flatten_scores(evaluation.regions or dict.fromkeys(dataset.test, evaluation.phases))
        for evaluation in evaluations
    )
    return scores, float32_scores, training_seconds


def tabulate_metric(runs, metric_name):
    """Collect one metric from several runs.

    Parameters
    ----------
    runs
        For each run, its phase scores by ``"REGION PHASE"``.
    metric_name
        The attribute to collect, such as ``"mcc"``.

    Returns
    -------
    numpy.ndarray
        Shape (runs, regions * phases), with 0 where the metric is undefined.
    """
    return np.array([[getattr(scores, metric_name) or 0 for scores in run.values()] for run in runs])


def create_single_threaded_pool():
    """Create a process pool that gives every training, plyscope's or a peer's, one core."""
    return ProcessPoolExecutor(
        mp_context=multiprocessing.get_context("spawn"), initializer=torch.set_num_threads, initargs=(1,)
    )


def _flatten_scores(scores_by_region):
    return {
        f"{region} {phase}": scores
        for region, scores_by_phase in scores_by_region.items()
        for phase, scores in scores_by_phase.items()
    }


def _score_classifier(classifier, dataset):
    scores_by_region = {}
    for region, patches in dataset.test.items():
        matrices = (
            compute_confusion_matrix(patch.labels, classifier(patch.image), len(dataset.phases))
            for patch in patches
        )
        scores_by_region[region] = compute_phase_scores(sum(matrices), dataset.phases)
    return _flatten_scores(scores_by_region)


def _train_peers(dataset, training_seconds, seed_count):
    """Yield each peer's name and classifiers. Only the strongest peer is trained with several seeds."""
    for name, classifier in fit_baselines(dataset.train, len(dataset.phases)).items():
        yield name, [classifier]
    unet = ct_peers.load_paper_unet(dataset)
    predictors_by_peer = {
        "random forest": [ct_peers.train_random_forest(dataset.train)],
        "paper's U-Net, whole slices": [ct_peers.create_network_predictor(unet, dataset)],
        "paper's U-Net, MONAI's windows": [ct_peers.create_network_predictor(unet, dataset, 128)],
        "DynUNet, defaults": [ct_peers.train_dynunet(dataset, training_seconds, tuned=False)],
        "DynUNet, tuned": [
            ct_peers.train_dynunet(dataset, training_seconds, tuned=True, seed=seed)
            for seed in range(seed_count)
        ],
    }
    for name, predictors in predictors_by_peer.items():
        runs = [ct_peers.create_classifiers(predictor, dataset) for predictor in predictors]
        for rule in runs[0]:
            yield f"{name}, {rule}", [classifiers[rule] for classifiers in runs]


def _format_row(name, values, format_spec=".4f"):
    return f"  {name:50}" + "".join(f"{value:>17{format_spec}}" for value in values)


def _format_runs(name, mcc):
    yield _format_row(name, mcc.mean(axis=0))
    if len(mcc) > 1:
        yield _format_row(f"  minimum of {len(mcc)} seeds", mcc.min(axis=0))
        yield _format_row("  maximum", mcc.max(axis=0))


def _compare_methods(dataset_name, seed_count):
    """Return the table of scores for one dataset."""
    dataset = generate_rare_void_dataset() if dataset_name == "rare" else load_dataset_subset(dataset_name)
    results = [train_and_score(dataset, seed) for seed in range(seed_count)]
    runs, float32_runs, durations = zip(*results, strict=True)
    training_seconds = float(np.mean(durations))
    mcc, percent = tabulate_metric(runs, "mcc"), tabulate_metric(runs, "fraction_percent")
    mcc_loss = tabulate_metric(float32_runs, "mcc") - mcc
    percent_change = np.abs(tabulate_metric(float32_runs, "fraction_percent") - percent)
    lines = [
        dataset_name,
        _format_row("test MCC", runs[0], ""),
        *_format_runs(f"plyscope, {training_seconds:.0f} s per training", mcc),
        _format_row("  predicted fraction (%)", percent.mean(axis=0)),
        _format_row("  annotated fraction (%)", tabulate_metric(runs, "true_fraction_percent")[0]),
        _format_row("  largest MCC loss against float32", mcc_loss.max(axis=0)),
        _format_row("  largest fraction change against float32 (points)", percent_change.max(axis=0)),
    ]
    best_peer_mcc = np.zeros(mcc.shape[1])
    for name, classifiers in _train_peers(dataset, training_seconds, seed_count):
        peer_mcc = tabulate_metric(
            [_score_classifier(classifier, dataset) for classifier in classifiers], "mcc"
        )
        best_peer_mcc = np.maximum(best_peer_mcc, peer_mcc.mean(axis=0))
        lines += _format_runs(name, peer_mcc)
    error_ratio = (1 - mcc.mean(axis=0)) / (1 - best_peer_mcc)
    lines.append(_format_row("error (1 - MCC) relative to the best peer's", error_ratio, ".2f"))
    return "\n".join(lines)


def main():
    """Print one table per dataset."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    with create_single_threaded_pool() as pool:
        for future in as_completed(pool.submit(_compare_methods, name, args.seeds) for name in args.datasets):
            print(future.result(), flush=True)


if __name__ == "__main__":
    main()
