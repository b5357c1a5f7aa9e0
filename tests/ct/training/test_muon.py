import pytest
import torch

from plyscope.ct.training.muon import orthogonalize_matrix


@pytest.mark.parametrize("shape", [(16, 144), (64, 32)])
def test_orthogonalize_matrix_preserves_singular_vectors_and_equalizes_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.manual_seed(0)) * torch.linspace(0.1, 1, shape[1])
    left_vectors, _, right_vectors = torch.linalg.svd(matrix, full_matrices=False)
    projected = left_vectors.T @ orthogonalize_matrix(matrix) @ right_vectors.T
    assert torch.allclose(projected, torch.diag(projected.diag()), atol=1e-3)
    assert projected.diag().min() > 0.6 and projected.diag().max() < 1.2
