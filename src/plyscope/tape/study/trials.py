"""The study's trials: their settings, and their parallel execution with a cache of finished ones."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch

from plyscope.core.errors import InputError
from plyscope.core.execution.code_fingerprint import compute_code_fingerprint
from plyscope.core.execution.process_pool import ProcessPool, assign_worker_devices
from plyscope.core.execution.scheduler import TaskFailure, run_tasks
from plyscope.core.io.atomic import write_file_atomically
from plyscope.core.io.hashing import hash_json
from plyscope.core.progress import track_progress
from plyscope.tape.config import FitConfig, SplitStrategy, StudyConfig
from plyscope.tape.datasets.dataset import TapeDataset
from plyscope.tape.datasets.splitting import split_dataset
from plyscope.tape.inference.window_outputs import compute_window_outputs
from plyscope.tape.networks.novelty import NoveltyDetector
from plyscope.tape.study.results import SPLITS, TrialResult
from plyscope.tape.training.novelty import calibrate_novelty_detector
from plyscope.tape.training.scoring import Scores, score_model
from plyscope.tape.training.trainer import train_model

PRODUCTION_ARCHITECTURE = "rrae-invariant"
_ARCHITECTURES_AND_RANKS = (
    (PRODUCTION_ARCHITECTURE, 5),
    ("rrae-extended", 4),
    ("rrae-extended", 5),
    *(("rrae", rank) for rank in range(1, 9)),
    ("autoencoder", 5),
    ("autoencoder", 12),
    ("rrae-classifier-whole", 1),
    ("rrae-classifier", 4),
    ("encoder-decoder", 6),
)
_FULL_BATCH_SIZE = 10**9  # the trainer reduces it to the size of the training set
_PRESETS = {
    "quick": {"size": "small", "steps": 1000, "batch": 32},
    "paper": {"size": "paper", "steps": 30_000, "batch": _FULL_BATCH_SIZE},
}
_BYTES_PER_WORKER = 2**30


class TrialSpec(NamedTuple):
    """The display name of a model, and its training settings under one split."""

    model: str
    settings: FitConfig

    def __str__(self) -> str:
        return f"{self.model} ({self.settings.split} split)"


class _SplitData(NamedTuple):
    """The data that all trials of one split use."""

    training_set: TapeDataset
    test_set: TapeDataset
    novelty_detector: NoveltyDetector


def plan_trials(config: StudyConfig) -> list[TrialSpec]:
    """List the trials of a study.

    Parameters
    ----------
    config
        The study's settings. The preset does not apply to the production model, which keeps its defaults.

    Returns
    -------
    list of TrialSpec
        One per model and split.
    """
    specs = []
    for architecture, rank in _ARCHITECTURES_AND_RANKS:
        fields = {"arch": architecture, "rank": rank, "seed": config.seed, "split_seed": config.seed}
        if architecture != PRODUCTION_ARCHITECTURE:
            fields |= _PRESETS[config.preset]
        if config.steps:
            fields["steps"] = config.steps
        for split in SPLITS:
            settings = FitConfig.model_validate(fields | {"split": split})
            specs.append(TrialSpec(f"{architecture} k={rank}", settings))
    return specs


def run_trials(dataset: TapeDataset, config: StudyConfig, cache_directory: Path) -> list[TrialResult]:
    """Train and score the trials that are not in the cache, in worker processes.

    Parameters
    ----------
    dataset
        The whole dataset, loaded with `config`.
    config
        The study's settings.
    cache_directory
        Stores each finished trial under a hash of its settings, the data and the code.

    Returns
    -------
    list of TrialResult
        In the order of `plan_trials`. A diverged training is a result, without scores.

    Raises
    ------
    InputError
        If a trial rejects the data.
    RuntimeError
        If any trial still fails after its retries. The others are finished and cached first.
    """
    common_key = [
        dataset.hash,
        config.model_dump(mode="json", exclude={"workers", "steps", "preset"}),
        compute_code_fingerprint(__name__),
        compute_code_fingerprint("plyscope.tape.datasets.loading"),  # `dataset.hash` covers only the files
    ]
    cache_paths = {
        spec: cache_directory / f"{hash_json([common_key, spec.settings.model_dump(mode='json')])[:32]}.json"
        for spec in plan_trials(config)
    }
    if missing_paths := {spec: path for spec, path in cache_paths.items() if not path.exists()}:
        _train_and_cache(dataset, config, missing_paths)
    return [TrialResult.model_validate_json(path.read_bytes()) for path in cache_paths.values()]


def _train_and_cache(dataset: TapeDataset, config: StudyConfig, cache_paths: dict[TrialSpec, Path]) -> None:
    data_by_split = {split: _prepare_split(dataset, split, config.seed) for split in SPLITS}
    devices = assign_worker_devices(torch.cuda.device_count(), _BYTES_PER_WORKER, worker_count=config.workers)
    failures = []
    with (
        closing(ProcessPool(data_by_split, devices)) as pool,
        track_progress("Training", len(cache_paths), "model") as advance,
    ):
        for spec, outcome in run_tasks(pool, _run_trial, cache_paths, lambda spec: (spec,)):
            if isinstance(outcome, InputError):
                raise outcome
            if isinstance(outcome, TaskFailure):
                failures.append(f"{spec}: {outcome.reason}")
            else:
                write_file_atomically(cache_paths[spec], outcome.model_dump_json())
            advance(1)
    if failures:
        summary = f"{len(failures)} of {len(cache_paths)} trials failed; a rerun trains only those"
        raise RuntimeError(f"{summary}. {'; '.join(failures)}")


def _prepare_split(dataset: TapeDataset, split: SplitStrategy, seed: int) -> _SplitData:
    training_set, test_set = split_dataset(dataset, split, seed)
    detector = calibrate_novelty_detector(training_set, FitConfig().false_alarms, seed)
    return _SplitData(training_set, test_set, detector)


def _run_trial(data_by_split: dict[SplitStrategy, _SplitData], spec: TrialSpec) -> TrialResult | InputError:
    """Run in a worker. An `InputError` is returned, since the scheduler would retry it as a failure."""
    training_set, test_set, detector = data_by_split[spec.settings.split]
    try:
        model, history = train_model(training_set, spec.settings, detector)
    except InputError as error:
        return error
    result = TrialResult(
        model=spec.model,
        split=spec.settings.split,
        scores=Scores(window_count=len(test_set)),
        settings=spec.settings,
        parameters=sum(parameter.numel() for parameter in model.network.parameters()),
    )
    if history.diverged:
        result.history = replace(history, train_loss=history.train_loss[:-1])  # JSON has no NaN
    else:
        result.history, result.scores = history, score_model(model, test_set)
        result.descriptors = compute_window_outputs(model, test_set.windows).descriptors.round(4).tolist()
    return result
