"""The training loop of all CT and tape networks."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from plyscope.core.progress import track_progress


@dataclass
class TrainingHistory:
    """One entry per finished epoch. `best_epoch` is zero-based, and None without a finite control loss."""

    train_loss: list[float] = field(default_factory=list)
    control_loss: list[float] = field(default_factory=list)
    learning_rate: list[float] = field(default_factory=list)
    best_epoch: int | None = None
    diverged: bool = False
    seconds: float = 0.0


def fit_network(
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    generate_losses: Callable[[], Iterable[Tensor]],
    *,
    epochs: int,
    scheduler: LRScheduler | None = None,
    control_loss: Callable[[], float] | None = None,
    patience: int | None = None,
) -> TrainingHistory:
    """Train a network in place, and leave it in eval mode.

    A non-finite loss ends the training, with `diverged` set in the history.

    Parameters
    ----------
    network
        The network to train.
    optimizer
        The optimizer of its parameters.
    generate_losses
        Called once per epoch. Yields one scalar loss per batch; the optimizer steps between yields.
    epochs
        The maximum number of epochs.
    scheduler
        A `ReduceLROnPlateau` steps once per epoch, on the control loss. Any other steps once per batch.
    control_loss
        Computes the loss on the control set. Called after each epoch, in eval mode and without gradients.
    patience
        Early stopping: the number of epochs without a lower control loss after which training ends. If
        given, the best epoch's weights are restored.

    Returns
    -------
    TrainingHistory
        The losses and learning rate of each epoch.
    """
    history, start_time = TrainingHistory(), time.perf_counter()
    best_loss, best_weights = math.inf, None
    with track_progress("Training", epochs, "epoch") as advance:
        for epoch in range(epochs):
            history.learning_rate.append(float(optimizer.param_groups[0]["lr"]))
            network.train()
            history.train_loss.append(_train_epoch(optimizer, generate_losses(), scheduler))
            network.eval()
            if control_loss is not None:
                with torch.no_grad():
                    history.control_loss.append(control_loss())
            if not all(map(math.isfinite, history.train_loss[-1:] + history.control_loss[-1:])):
                history.diverged = True
                break
            if history.control_loss and history.control_loss[-1] < best_loss:
                best_loss, history.best_epoch = history.control_loss[-1], epoch
                if patience is not None:
                    best_weights = {name: value.clone() for name, value in network.state_dict().items()}
            if isinstance(scheduler, ReduceLROnPlateau):
                scheduler.step(history.control_loss[-1])
            advance(1)
            if patience is not None and epoch - (history.best_epoch or 0) >= patience:
                break
    if best_weights is not None:
        network.load_state_dict(best_weights)
    history.seconds = time.perf_counter() - start_time
    return history


def _train_epoch(
    optimizer: torch.optim.Optimizer, losses: Iterable[Tensor], scheduler: LRScheduler | None
) -> float:
    batch_losses = []
    for loss in losses:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if scheduler is not None and not isinstance(scheduler, ReduceLROnPlateau):
            scheduler.step()
        batch_losses.append(loss.detach())  # read once per epoch, as each read synchronizes a GPU
    return float(torch.stack(batch_losses).mean())
