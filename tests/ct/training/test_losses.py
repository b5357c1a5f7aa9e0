import torch

from plyscope.ct.training.losses import compute_segmentation_loss, encode_one_hot
from plyscope.ct.types import OUTSIDE_LABEL


def test_segmentation_loss_has_zero_gradient_at_unlabeled_pixels():
    logits = torch.randn(1, 3, 4, 4, requires_grad=True)
    labels = torch.tensor([[[0, 1, 2, OUTSIDE_LABEL]] * 4], dtype=torch.uint8)
    compute_segmentation_loss(logits, encode_one_hot(labels, 3)).backward()
    assert not logits.grad[..., 3].any() and logits.grad[..., :3].all()
