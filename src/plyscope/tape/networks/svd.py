"""Bottlenecks: rank reduction by the truncated SVD of a batch's latent matrix, and a linear alternative."""

from typing import Any

import torch
from torch import Tensor, nn

_DAMPING = 1e-6


class _RankTruncation(torch.autograd.Function):
    """The best rank-k approximation Y V Vᵀ of a tall matrix Y, from the eigenvectors of YᵀY.

    The result depends only on the subspace that the retained vectors span. Its gradient therefore has no
    terms between two retained vectors, which are those that diverge in the gradient of a plain SVD. A tie
    between a retained and a discarded eigenvalue, where the truncation is not unique, is damped.
    """

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, rank: int) -> Tensor:
        matrix_float64 = matrix.double()
        # eigh raises on NaN. With NaN replaced, a diverged network gives a NaN loss, which ends the training.
        eigenvalues, eigenvectors = torch.linalg.eigh((matrix_float64.T @ matrix_float64).nan_to_num(0, 0, 0))
        retained, discarded = eigenvalues[-rank:], eigenvalues[:-rank, None]
        gaps = retained - discarded
        damping = _DAMPING * retained.abs() + _DAMPING**2 * eigenvalues[-1] + 1e-30
        inverse_gaps = (gaps / (gaps**2 + damping**2)).to(matrix.dtype)
        eigenvectors = eigenvectors.to(matrix.dtype)
        basis, complement = eigenvectors[:, -rank:], eigenvectors[:, :-rank]
        ctx.save_for_backward(matrix, basis, complement, inverse_gaps)
        return torch.mm(matrix @ basis, basis.T)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        matrix, basis, complement, inverse_gaps = ctx.saved_tensors
        coefficients, projected_gradient = matrix @ basis, gradient @ basis
        basis_gradient = matrix.T @ projected_gradient + gradient.T @ coefficients
        rotation = complement @ (inverse_gaps * (complement.T @ basis_gradient))
        return (projected_gradient + matrix @ rotation) @ basis.T + coefficients @ rotation.T, None


def truncate_rank(matrix: Tensor, rank: int) -> Tensor:
    """Set all but the largest singular values of a matrix to zero, differentiably and without centering.

    Parameters
    ----------
    matrix
        Shape (rows, columns).
    rank
        The number of singular values to retain.

    Returns
    -------
    Tensor
        The best approximation of that rank, with the shape of `matrix`.

    Examples
    --------
    >>> truncate_rank(torch.tensor([[3.0, 0.0], [0.0, 1.0]]), 1)
    tensor([[3., 0.],
            [0., 0.]])
    """
    if rank >= min(matrix.shape):
        return matrix
    is_wide = matrix.shape[0] < matrix.shape[1]
    truncated: Tensor = _RankTruncation.apply(matrix.T if is_wide else matrix, rank)
    return truncated.T if is_wide else truncated


def compute_leading_basis(latents: Tensor, rank: int) -> Tensor:
    """Compute the leading right singular vectors, without gradients.

    Parameters
    ----------
    latents
        Shape (windows, width).
    rank
        The number of vectors.

    Returns
    -------
    Tensor
        Shape (width, rank), by descending singular value. In each column, the entry of largest magnitude
        is positive.
    """
    latents_float64 = latents.detach().double().nan_to_num(0, 0, 0)
    basis = torch.linalg.eigh(latents_float64.T @ latents_float64).eigenvectors[:, -rank:].flip(1)
    signs = basis.gather(0, basis.abs().argmax(dim=0, keepdim=True)).sign()
    return torch.as_tensor(basis * signs, dtype=latents.dtype)


class RankReduction(nn.Module):
    """Truncates the rank of each training batch until `freeze_basis`, and then projects on a fixed basis.

    Parameters
    ----------
    width
        The latent width.
    rank
        The number of descriptors.
    """

    basis: Tensor

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.rank, self.is_frozen = rank, False
        self.register_buffer("basis", torch.eye(width, rank))

    def forward(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Reduce the rank of one batch.

        Parameters
        ----------
        latents
            Shape (batch, width).

        Returns
        -------
        reduced_latents
            Shape (batch, width).
        descriptors
            Shape (batch, rank). They are meaningful only once the basis is frozen.
        """
        descriptors = latents @ self.basis
        if self.training and not self.is_frozen:
            return truncate_rank(latents, self.rank), descriptors
        return descriptors @ self.basis.T, descriptors

    def freeze_basis(self, latents: Tensor) -> None:
        """Set the basis. A later call only rotates it within its span.

        Parameters
        ----------
        latents
            The latents of the whole training set, of shape (windows, width).
        """
        if self.is_frozen:
            latents = latents @ self.basis @ self.basis.T
        self.basis, self.is_frozen = compute_leading_basis(latents, self.rank), True


class LinearBottleneck(nn.Module):
    """The classical autoencoder's bottleneck: two linear layers, with the interface of `RankReduction`.

    Parameters
    ----------
    width
        The latent width.
    rank
        The number of descriptors.
    """

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.down, self.up = nn.Linear(width, rank), nn.Linear(rank, width)

    def forward(self, latents: Tensor) -> tuple[Tensor, Tensor]:
        """Return the reduced `latents` and the descriptors, as `RankReduction.forward` does."""
        descriptors = self.down(latents)
        return self.up(descriptors), descriptors

    def freeze_basis(self, latents: Tensor) -> None:
        """Ignore `latents`, since the layers do not depend on the batch."""
