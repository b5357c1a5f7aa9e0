"""The training of one trial, by the paper's protocol or by the recipe of `ct train`."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
import torch
from pydantic import ConfigDict, Field
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional
from torch.optim.lr_scheduler import ReduceLROnPlateau

from plyscope.core.ml.device import describe_hardware, select_device
from plyscope.core.ml.training_loop import TrainingHistory, fit_network
from plyscope.core.schema import Record
from plyscope.ct.config import TrainConfig
from plyscope.ct.datasets.patch import Patch, count_labels
from plyscope.ct.networks import build_network
from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import count_parameters
from plyscope.ct.study.data import StudyData
from plyscope.ct.study.grid import Trial
from plyscope.ct.training.preparation import PreparedDataset
from plyscope.ct.training.trainer import train_network
from plyscope.ct.types import OUTSIDE_LABEL

PLATEAU_EPOCHS = 5
EARLY_STOPPING_EPOCHS = 30
CONVERGENCE_LOSS_RATIO = 0.9  # of the control loss of always predicting the phase frequencies
_CONTROL_BATCH_PIXELS = 2**16

type StopReason = Literal["early stop", "last epoch", "diverged", "halved", "failed"]
type Batch = tuple[Tensor, Tensor]  # intensities (batch, 1, rows, columns) and labels (batch, rows, columns)


class TrialResult(Record):
    """The outcome of one trial.

    Attributes
    ----------
    control_loss
        The control loss of the best epoch, or None if no epoch had a finite one.
    converged
        Whether `control_loss` is below `CONVERGENCE_LOSS_RATIO` times the entropy of the control labels.
    failure
        The error that prevented the trial from running, if any.
    finished_ms
        The Unix time at which the trial finished, in milliseconds.
    """

    model_config = ConfigDict(ser_json_inf_nan="strings")

    trial: Trial
    stop_reason: StopReason = Field(alias="ended")
    history: TrainingHistory = Field(default_factory=TrainingHistory)
    control_loss: float | None = None
    converged: bool = False
    step_count: int = Field(default=0, alias="steps")
    parameter_count: int | None = Field(default=None, alias="parameters")
    device: str = ""
    failure: str | None = None
    finished_ms: int = Field(default_factory=lambda: int(time.time() * 1000))

    @property
    def sort_key(self) -> tuple[float, str]:
        """The control loss, then the name, so that ties do not depend on the order of completion."""
        return math.inf if self.control_loss is None else self.control_loss, self.trial.name

    @property
    def status(self) -> str:
        """One of "converged", "not converged", "halved" and "failed"."""
        if self.stop_reason in ("failed", "halved"):
            return self.stop_reason
        return "converged" if self.converged else "not converged"


def run_trial(data: StudyData, trial: Trial, best_loss: float = math.inf) -> tuple[TrialResult, bytes | None]:
    """Train one trial from its seed.

    Parameters
    ----------
    data
        The study's data.
    trial
        The trial's settings.
    best_loss
        The lowest control loss in the trial's group so far.

    Returns
    -------
    result
        The outcome.
    weights
        The weights in safetensors format, or None if the control loss is not finite or exceeds `best_loss`.
    """
    training_set = data.training_sets[trial.set_size]
    control_loss = ControlLoss(training_set.control)
    if trial.steps:
        network, history = train_network(training_set, TrainConfig(steps=trial.steps, seed=trial.seed))
        loss = control_loss(network.eval())
    else:
        network = build_seeded_network(trial, len(data.dataset.phases))
        history = train_with_paper_protocol(network, training_set, trial, control_loss)
        loss = math.nan if history.best_epoch is None else history.control_loss[history.best_epoch]
    epoch_count = len(history.train_loss)
    stopped_early = not trial.steps and epoch_count - 1 - (history.best_epoch or 0) >= EARLY_STOPPING_EPOCHS
    result = TrialResult(
        trial=trial,
        stop_reason="diverged" if history.diverged else "early stop" if stopped_early else "last epoch",
        history=history,
        control_loss=loss if math.isfinite(loss) else None,
        converged=loss < CONVERGENCE_LOSS_RATIO * _compute_prior_entropy(training_set),
        step_count=trial.steps or epoch_count * trial.set_size,
        parameter_count=count_parameters(network),
        device=describe_hardware()["device"],
    )
    if not (math.isfinite(loss) and loss <= best_loss):
        return result, None
    return result, save({name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()})


def train_with_paper_protocol(
    network: SegmentationNetwork,
    training_set: PreparedDataset,
    trial: Trial,
    compute_control_loss: Callable[[SegmentationNetwork], float],
) -> TrainingHistory:
    """Train with batch size 1, no augmentation, a plateau schedule and early stopping.

    Parameters
    ----------
    network
        The network. It is trained in place, and ends with the weights of its best epoch.
    training_set
        The normalized patches.
    trial
        The optimizer, the schedule, the epoch limit and the seed for shuffling.
    compute_control_loss
        Evaluates the network after each epoch.

    Returns
    -------
    TrainingHistory
        The losses and the learning rate of each epoch.
    """
    optimizer = build_optimizer(network, trial)
    batches = [make_batch([patch]) for patch in training_set.train]
    rng = np.random.default_rng(trial.seed)

    def compute_epoch_losses() -> Iterator[Tensor]:
        return (compute_loss(network, batches[index]) for index in rng.permutation(len(batches)))

    return fit_network(
        network,
        optimizer,
        compute_epoch_losses,
        epochs=trial.epochs,
        # ReduceLROnPlateau ignores `patience` epochs without improvement, and reduces the rate on the next.
        scheduler=ReduceLROnPlateau(optimizer, "min", trial.factor, PLATEAU_EPOCHS - 1, threshold=0, eps=0),
        control_loss=lambda: compute_control_loss(network),
        patience=EARLY_STOPPING_EPOCHS,
    )


def build_seeded_network(trial: Trial, phase_count: int) -> SegmentationNetwork:
    """Seed torch's global generator with the trial's seed, and build its network.

    Parameters
    ----------
    trial
        The architecture and the seed.
    phase_count
        The number of phases, including the background.

    Returns
    -------
    SegmentationNetwork
        The initialized network, on the training device.
    """
    torch.manual_seed(trial.seed)
    network = build_network(trial.architecture, phase_count, trial.width, trial.batch_norm)
    device = select_device()
    memory_format = torch.channels_last if device.type == "cpu" else torch.contiguous_format
    network.to(device, memory_format=memory_format)  # type: ignore[call-overload]
    return network


def build_optimizer(network: SegmentationNetwork, trial: Trial) -> torch.optim.Optimizer:
    """Build a trial's optimizer with the defaults of Keras: SGD without momentum, Adam with epsilon 1e-7.

    Parameters
    ----------
    network
        The network to optimize.
    trial
        The kind of optimizer and its initial learning rate.

    Returns
    -------
    Optimizer
        The optimizer, fused on the CPU.
    """
    fused = select_device().type == "cpu" or None
    if trial.optimizer == "sgd":
        return torch.optim.SGD(network.parameters(), trial.learning_rate, fused=fused)
    return torch.optim.Adam(network.parameters(), trial.learning_rate, eps=1e-7, fused=fused)


def make_batch(patches: list[Patch]) -> Batch:
    """Stack patches on the training device.

    Parameters
    ----------
    patches
        Normalized patches of equal shape.

    Returns
    -------
    images
        The intensities, with shape (batch, 1, rows, columns).
    labels
        The labels as int64, with shape (batch, rows, columns).
    """
    images = torch.from_numpy(np.stack([patch.image for patch in patches])[:, None])
    labels = torch.from_numpy(np.stack([patch.labels for patch in patches]))
    device = select_device()
    return images.to(device), labels.to(device).long()


def compute_loss(network: SegmentationNetwork, batch: Batch, reduction: str = "mean") -> Tensor:
    """Compute the cross-entropy over the labeled pixels of a batch.

    Parameters
    ----------
    network
        The network.
    batch
        The output of `make_batch`.
    reduction
        "mean" or "sum".

    Returns
    -------
    Tensor
        The scalar loss, in nats.
    """
    images, labels = batch
    return functional.cross_entropy(network(images), labels, ignore_index=OUTSIDE_LABEL, reduction=reduction)


class ControlLoss:
    """The mean cross-entropy over all labeled control pixels, which are kept on the training device.

    Parameters
    ----------
    patches
        The normalized control patches, of any shapes.
    """

    def __init__(self, patches: list[Patch]) -> None:
        patches_by_shape = defaultdict(list)
        for patch in patches:
            patches_by_shape[patch.image.shape].append(patch)
        self._pixel_count = sum(int((patch.labels != OUTSIDE_LABEL).sum()) for patch in patches)
        self._batches = []
        for shape, group in patches_by_shape.items():
            batch_size = max(_CONTROL_BATCH_PIXELS // math.prod(shape), 1)
            for start in range(0, len(group), batch_size):
                self._batches.append(make_batch(group[start : start + batch_size]))

    @torch.no_grad()
    def __call__(self, network: SegmentationNetwork) -> float:
        """Return the loss, in nats per pixel, of a `network` that is in eval mode."""
        losses = [compute_loss(network, batch, "sum") for batch in self._batches]
        return float(torch.stack(losses).sum()) / self._pixel_count


def _compute_prior_entropy(training_set: PreparedDataset) -> float:
    """Return the control loss of a model that predicts the phase frequencies for every pixel."""
    counts = count_labels(training_set.control, len(training_set.dataset.phases))
    frequencies = counts / counts.sum()
    return float(-frequencies @ np.log(frequencies))
