"""The loss function of the paper's networks."""

import torch
from torch import Tensor


def compute_relative_error(predicted: Tensor, reference: Tensor) -> Tensor:
    """Divide the L2 norm of the error by that of the reference, each over the whole batch.

    Parameters
    ----------
    predicted, reference
        Tensors of the same shape.

    Returns
    -------
    Tensor
        A scalar.

    Examples
    --------
    >>> compute_relative_error(torch.tensor([3.0, 3.0]), torch.tensor([3.0, 4.0]))
    tensor(0.2000)
    """
    error_norm: Tensor = torch.linalg.vector_norm(predicted - reference)
    return error_norm / reference.square().sum().sqrt().clamp_min(1e-12)
