"""`ct train`: annotated patches in, a model bundle out."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from plyscope.core.errors import InputError
from plyscope.core.io.atomic import require_unused_path
from plyscope.core.ml.training_loop import TrainingHistory
from plyscope.ct.bundle import Model
from plyscope.ct.config import TrainConfig
from plyscope.ct.datasets.loading import load_dataset
from plyscope.ct.training.bundling import TrainingMetadata, create_bundle
from plyscope.ct.training.preparation import prepare_dataset
from plyscope.ct.training.trainer import train_network

_MIN_STEPS_FOR_DOMAIN_SHIFT_FIT = 500  # a shorter training takes less time than the fit


def train(
    dataset: str | PathLike[str], out: str | PathLike[str], config: TrainConfig | None = None
) -> tuple[Model, TrainingHistory]:
    """Train a model on annotated patches, tune its cutoffs on the control set, and save it.

    Parameters
    ----------
    dataset
        The dataset's directory, with ``train/`` and optionally ``control/``, ``test/`` and ``phases.yaml``.
    out
        The bundle's path: absent, or an empty directory.
    config
        The architecture and the hyperparameters. By default, the production recipe.

    Returns
    -------
    model
        The saved model.
    history
        The losses per epoch, and the training time.

    Raises
    ------
    InputError
        If `out` is in use, the dataset is invalid, or the training diverges.
    """
    config = config or TrainConfig()
    require_unused_path(Path(out))
    loaded_dataset = load_dataset(Path(dataset))
    if config.voxel_size:
        for split in (loaded_dataset.train, loaded_dataset.control, *loaded_dataset.test.values()):
            split[:] = [replace(patch, voxel_size=config.voxel_size) for patch in split]
    data = prepare_dataset(loaded_dataset)
    network, history = train_network(data, config)
    if history.diverged:
        learning_rate = config.learning_rate or network.learning_rate
        cause = f"the training diverged at a peak learning rate of {learning_rate:g}"
        raise InputError(cause, dataset, "Lower --learning-rate")
    metadata = TrainingMetadata(
        architecture=config.arch,
        width=config.width,
        batch_norm=True,
        input_size=config.crop,
        data_hash=loaded_dataset.hash,
        settings=config.model_dump(mode="json"),
    )
    fit_domain_shift = config.steps >= _MIN_STEPS_FOR_DOMAIN_SHIFT_FIT
    return create_bundle(network, data, metadata, Path(out), fit_domain_shift=fit_domain_shift), history
