"""The `tape train` workflow: load and split a dataset, train, score and save."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from plyscope.core.errors import InputError
from plyscope.core.io.atomic import require_unused_path
from plyscope.core.ml.training_loop import TrainingHistory
from plyscope.tape.bundle import TapeManifest
from plyscope.tape.config import TrainConfig
from plyscope.tape.datasets.loading import load_dataset
from plyscope.tape.datasets.splitting import split_dataset
from plyscope.tape.networks import get_architecture
from plyscope.tape.training.scoring import score_model
from plyscope.tape.training.trainer import train_model

log = logging.getLogger(__name__)


def train(
    dataset: Path | str, out: Path | str, config: TrainConfig | None = None
) -> tuple[TapeManifest, TrainingHistory]:
    """Train a tape model, score it on held-out data, and write its bundle.

    Parameters
    ----------
    dataset
        A directory with the layout ``<class>/<specimen file>``.
    out
        The bundle's path: absent, or an empty directory.
    config
        The settings for reading, splitting and training.

    Returns
    -------
    manifest
        The bundle's manifest, with the scores on the held-out data.
    history
        The loss and the learning rate, per 1% of the steps.

    Raises
    ------
    InputError
        If the architecture is unknown, `out` exists, the dataset is invalid, or the training diverges.
    """
    config = config or TrainConfig()
    get_architecture(config.arch)  # validates the name before the dataset is read
    require_unused_path(Path(out))
    full_set = load_dataset(Path(dataset), config)
    training_set, test_set = split_dataset(full_set, config.split, config.split_seed)
    log.info(
        "%d classes; windows of %d points at %g µm: %d for training, %d held out",
        len(full_set.classes),
        full_set.geometry.points,
        full_set.geometry.spacing_um,
        len(training_set),
        len(test_set),
    )
    model, history = train_model(training_set, config)
    if history.diverged:
        cause = f"training diverged with seed {config.seed}: the loss is not finite"
        raise InputError(cause, dataset, "Check the profiles for spikes, or try another --seed")
    held_out_files = [full_set.specimen_files[index] for index in np.unique(test_set.specimen_indices)]
    scores = score_model(model, test_set).to_metrics()
    manifest = model.manifest.model_copy(update={"scores": scores, "held_out": held_out_files})
    return replace(model, manifest=manifest).save(Path(out)).manifest, history
