import numpy as np
import pytest
import torch

from plyscope.tape.networks.svd import RankReduction, truncate_rank


def make_random_matrix(*shape):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("shape", [(9, 6), (6, 9), (7, 7), (2, 8), (1, 8)])
def test_truncate_rank_matches_numpy_and_finite_differences(shape):
    matrix = make_random_matrix(*shape).requires_grad_()
    u, s, vt = np.linalg.svd(matrix.detach().numpy(), full_matrices=False)
    assert truncate_rank(matrix, 3).detach().numpy() == pytest.approx((u[:, :3] * s[:3]) @ vt[:3])
    assert torch.autograd.gradcheck(truncate_rank, (matrix, 3))


def test_gradient_is_exact_for_repeated_retained_singular_values():
    u, v = torch.linalg.qr(make_random_matrix(8, 5)).Q, torch.linalg.qr(make_random_matrix(6, 5)).Q
    matrix = (u * torch.tensor([3, 3, 3, 1, 1]) @ v.T).requires_grad_()
    assert torch.autograd.gradcheck(truncate_rank, (matrix, 3))


@pytest.mark.parametrize(
    "matrix", [torch.eye(8), torch.zeros(8, 6), torch.ones(8, 6), 1e-20 * torch.ones(6, 9)]
)
def test_gradient_is_bounded_if_the_truncation_is_not_unique(matrix):
    matrix = matrix.clone().requires_grad_()
    (truncate_rank(matrix, 3) * make_random_matrix(*matrix.shape)).sum().backward()
    assert matrix.grad.abs().max() < 100


def test_frozen_basis_matches_the_svd_and_is_invariant_to_row_order_and_sign():
    latents = make_random_matrix(50, 8) + 1
    layer, reversed_layer = RankReduction(8, 3), RankReduction(8, 3)
    layer.freeze_basis(latents)
    reversed_layer.freeze_basis(-latents.flip(0))
    assert torch.allclose(layer.basis, reversed_layer.basis)
    assert torch.allclose(layer(latents)[0], truncate_rank(latents, 3))
