"""The training loss, and the encoding of its targets."""

import torch
from torch import Tensor


def encode_one_hot(labels: Tensor, phase_count: int) -> Tensor:
    """Encode labels as one plane per phase.

    Parameters
    ----------
    labels
        (batch, rows, columns), on the CPU.
    phase_count
        The number of phases, including the background.

    Returns
    -------
    Tensor
        Float32, (batch, phases, rows, columns). All planes are 0 at unlabelled pixels.

    Examples
    --------
    >>> encode_one_hot(torch.tensor([[[0, 1, 255]]]), 2)[0, :, 0].tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
    return (labels[:, None] == torch.arange(phase_count, dtype=labels.dtype)[:, None, None]).float()


def compute_segmentation_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Compute cross-entropy plus the mean soft Dice loss of the foreground phases, on the labelled pixels.

    Parameters
    ----------
    logits
        (batch, phases, rows, columns).
    targets
        Each phase's fraction of each pixel, with the same shape. All are 0 at unlabelled pixels.

    Returns
    -------
    Tensor
        The float32 scalar loss.
    """
    log_probabilities = logits.to(torch.float32, memory_format=torch.contiguous_format).log_softmax(1)
    probabilities = log_probabilities.exp() * targets.sum(1, keepdim=True)
    intersections, predicted_areas, true_areas = (
        planes.sum((0, 2, 3)) for planes in (probabilities * targets, probabilities, targets)
    )
    dice = (2 * intersections + 1) / (predicted_areas + true_areas + 1)
    cross_entropy = -(log_probabilities * targets).sum() / true_areas.sum().clamp(min=1)
    return cross_entropy + 1 - dice[1:].mean()
