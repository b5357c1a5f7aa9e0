"""Training of any tape architecture on a dataset in memory."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from plyscope.core.ml.device import select_device
from plyscope.core.ml.training_loop import TrainingHistory, fit_network
from plyscope.tape.bundle import TapeManifest, TapeModel, prepare_for_inference
from plyscope.tape.config import FitConfig
from plyscope.tape.datasets.dataset import TapeDataset
from plyscope.tape.networks import get_architecture
from plyscope.tape.networks.base import NetworkShape, TapeNetwork
from plyscope.tape.networks.invariant_rrae import CONTACT_FRACTIONS
from plyscope.tape.networks.novelty import NoveltyDetector
from plyscope.tape.parallel import map_profile_blocks
from plyscope.tape.preprocessing.features import compute_invariant_features
from plyscope.tape.simulation.automaton import simulate_dic_curves
from plyscope.tape.simulation.dic_curves import compute_travel_steps, stack_curves
from plyscope.tape.training.augmentation import inject_outliers, recombine_profiles
from plyscope.tape.training.novelty import calibrate_novelty_detector
from plyscope.tape.types import FloatArray, IntArray

_MAX_EPOCHS = 100
_FROZEN_BASIS_STEP_FRACTION = 0.3
_STEPS_PER_AUGMENTED_PROFILE = 0.2
_MAX_AUGMENTED_PROFILES = 50_000
_AUGMENTATION_CHUNK_SIZE = 2_000
_MAX_CURVE_STEPS = 4_000


class _TrainingArrays(NamedTuple):
    """The arguments of `TapeNetwork.compute_loss`, for the whole training set."""

    inputs: FloatArray
    labels: IntArray
    targets: FloatArray


def train_model(
    dataset: TapeDataset, config: FitConfig, novelty_detector: NoveltyDetector | None = None
) -> tuple[TapeModel, TrainingHistory]:
    """Train a model on every window of a dataset.

    Parameters
    ----------
    dataset
        The training set.
    config
        The architecture and the training settings.
    novelty_detector
        A detector that is calibrated on `dataset`. It does not depend on the network, so several models
        can use the same one. By default a new one is calibrated.

    Returns
    -------
    model
        The model, without `scores` and `held_out` in its manifest.
    history
        One entry per 1% of the steps. If `history.diverged` is set, the model is unusable.
    """
    architecture = get_architecture(config.arch)
    is_invariant = architecture.input_representation == "invariant"
    step_count = config.steps or architecture.steps
    windows = dataset.windows
    inputs = architecture.select_inputs(windows, compute_invariant_features(windows.roughness))
    curve_steps = min(max(map(len, windows.curves)), _MAX_CURVE_STEPS)
    if is_invariant:
        arrays = _augment_training_set(dataset, inputs, step_count, config.seed)
        mean, scale = arrays.inputs.mean(axis=0), arrays.inputs.std(axis=0) + 1e-3
    else:
        arrays = _TrainingArrays(inputs, dataset.labels, stack_curves(windows.curves, curve_steps))
        # The paper scales to [0, 1] and then standardizes, which is equivalent to standardizing alone.
        mean, scale = np.array([inputs.mean()]), np.array([inputs.std() + 1e-9])
    arrays = arrays._replace(inputs=(arrays.inputs - mean) / scale)

    rank = config.rank or architecture.rank
    shape = NetworkShape(
        inputs=inputs.shape[1], classes=len(dataset.classes), steps=curve_steps, rank=rank, size=config.size
    )
    batch_size = min(config.batch or architecture.batch_size, len(arrays.inputs))
    is_small_network = is_invariant or config.size == "small"
    compute_learning_rate = _compute_one_cycle_rate if is_small_network else _compute_step_decay_rate
    with torch.random.fork_rng(), _use_single_thread() if is_small_network else nullcontext():
        torch.manual_seed(config.seed)
        network = architecture.build_network(shape)
        history = _optimize_network(network, arrays, compute_learning_rate, step_count, batch_size)

    detector = novelty_detector or calibrate_novelty_detector(dataset, config.false_alarms, config.seed)
    manifest = TapeManifest(
        architecture=config.arch,
        synthetic=dataset.is_synthetic,
        data_hash=dataset.hash,
        settings=config.model_dump(mode="json") | {"rank": rank, "steps": step_count, "batch": batch_size},
        **dict(dataset.geometry),
        classes=dataset.classes,
        shape=shape,
        input_mean=mean.tolist(),
        input_scale=scale.tolist(),
        training_windows=dict(zip(dataset.classes, np.bincount(dataset.labels).tolist(), strict=True)),
        held_out=[],
    )
    return TapeModel(manifest, prepare_for_inference(network), detector), history


def _augment_training_set(
    dataset: TapeDataset, features: FloatArray, step_count: int, seed: int
) -> _TrainingArrays:
    """Return the features, labels and travels of the training windows and of recombined profiles."""
    rng, cell_height_um = np.random.default_rng(seed), dataset.geometry.contact.cell_height
    source_roughness = dataset.windows.roughness
    chunks = [_TrainingArrays(features, dataset.labels, _compute_travel_targets(dataset.windows.curves))]
    augmented_count = min(step_count / _STEPS_PER_AUGMENTED_PROFILE, _MAX_AUGMENTED_PROFILES)
    for _ in range(math.ceil(augmented_count / _AUGMENTATION_CHUNK_SIZE)):
        roughness, labels = recombine_profiles(
            source_roughness, dataset.labels, _AUGMENTATION_CHUNK_SIZE, rng
        )
        inject_outliers(roughness, source_roughness, rng)
        curves = map_profile_blocks(lambda block: simulate_dic_curves(block, cell_height_um), roughness)
        chunks.append(
            _TrainingArrays(compute_invariant_features(roughness), labels, _compute_travel_targets(curves))
        )
    return _TrainingArrays._make(map(np.concatenate, zip(*chunks, strict=True)))


def _compute_travel_targets(curves: list[FloatArray]) -> FloatArray:
    return np.array([compute_travel_steps(curve, CONTACT_FRACTIONS) for curve in curves])


@contextmanager
def _use_single_thread() -> Iterator[None]:
    """Limit torch to one thread, for layers so small that thread synchronization outweighs their work."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


def _compute_step_decay_rate(completed_fraction: float) -> float:
    """Return the paper's learning rate: 1e-3, divided by 10 after each third of the steps."""
    return float(1e-3 * 0.1 ** math.floor(3 * completed_fraction))


def _compute_one_cycle_rate(completed_fraction: float) -> float:
    """Return a learning rate with linear warm-up to at most 4e-3, and cosine decay to 0."""
    return 4e-3 * min(0.02 + 30 * completed_fraction, (1 + math.cos(math.pi * completed_fraction)) / 2)


def _optimize_network(
    network: TapeNetwork,
    arrays: _TrainingArrays,
    compute_learning_rate: Callable[[float], float],
    step_count: int,
    batch_size: int,
) -> TrainingHistory:
    """Run Adam for `step_count` steps. An epoch of the history is 1% of them, whatever the dataset's size."""
    device = select_device()
    inputs = torch.as_tensor(arrays.inputs, dtype=torch.float32, device=device)
    targets = torch.as_tensor(arrays.targets, dtype=torch.float32, device=device)
    labels = torch.as_tensor(arrays.labels, device=device)
    network.to(device).initialize_dic_bias(targets)
    # Each mini-batch has its own SVD basis, so the heads need the last steps to adapt to the final basis.
    is_full_batch = batch_size == len(inputs)
    freeze_step = step_count if is_full_batch else round((1 - _FROZEN_BASIS_STEP_FRACTION) * step_count)

    def generate_batch_indices() -> Iterator[Tensor]:
        while True:
            permutation = torch.randperm(len(inputs), device=device)
            yield from permutation[: len(inputs) // batch_size * batch_size].split(batch_size)

    batch_indices = generate_batch_indices()
    epoch_count = min(step_count, _MAX_EPOCHS)
    steps_by_epoch = iter(np.array_split(np.arange(step_count), epoch_count))

    def generate_losses() -> Iterator[Tensor]:
        for step in next(steps_by_epoch):
            if step == freeze_step:
                network.freeze_bases(inputs, targets)
            indices = next(batch_indices)
            yield network.compute_loss(inputs[indices], labels[indices], targets[indices])

    optimizer = torch.optim.Adam(network.parameters(), lr=1.0, fused=True)
    scheduler = LambdaLR(optimizer, lambda step: compute_learning_rate(step / step_count))
    history = fit_network(network, optimizer, generate_losses, epochs=epoch_count, scheduler=scheduler)
    if not history.diverged:
        network.freeze_bases(inputs, targets)
    return history
