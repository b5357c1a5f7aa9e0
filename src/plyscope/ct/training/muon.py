"""The Muon optimizer (Jordan and others, 2024) for convolution kernels, with AdamW for other parameters.

torch's own Muon accepts only matrices, and computes in bfloat16, which most CPUs emulate slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_NEWTON_SCHULZ_ITERATIONS = 5
_MOMENTUM = 0.9


def orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Orthogonalize a matrix approximately, by a quintic Newton–Schulz iteration.

    Parameters
    ----------
    matrix
        (rows, columns).

    Returns
    -------
    Tensor
        A matrix with the same singular vectors, and all singular values near 1.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalize_matrix(matrix.T).T
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_NEWTON_SCHULZ_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


class Muon(torch.optim.AdamW):
    """Updates kernels by their orthogonalized Nesterov momentum, so that no few directions dominate a step.

    Parameters
    ----------
    kernels
        The convolution weights.
    other_parameters
        The parameters that AdamW updates.
    **options
        AdamW's options. ``lr`` and ``weight_decay`` apply to the kernels too.
    """

    def __init__(
        self, kernels: list[nn.Parameter], other_parameters: Iterable[nn.Parameter], **options: Any
    ) -> None:
        super().__init__(other_parameters, **options)
        self._momenta = {kernel: torch.zeros_like(kernel) for kernel in kernels}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Update all parameters, and clear the kernels' gradients, which `zero_grad` does not cover."""
        super().step()
        learning_rate, weight_decay = (self.param_groups[0][name] for name in ("lr", "weight_decay"))
        for kernel, momentum in self._momenta.items():
            if kernel.grad is not None:
                direction = kernel.grad.lerp(momentum.lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM)
                update = orthogonalize_matrix(direction.flatten(1)).reshape_as(kernel)
                kernel.mul_(1 - learning_rate * weight_decay).sub_(update, alpha=learning_rate)
                kernel.grad = None
