"""The contract that every inference backend must satisfy."""

import copy

import numpy as np
import pytest
import torch

from plyscope.ct.inference.backends import BACKENDS, load_backend
from plyscope.ct.inference.thresholding import apply_cutoffs
from plyscope.ct.networks import build_network

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", BACKENDS)
@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (3, 1, 37, 51)])
def test_backend_predicts_each_stack_of_batch_without_modifying_network(name, shape):
    torch.manual_seed(0)
    network, stacks = build_network("unet-compact", 3), torch.randn(shape).clamp(-2, 2)
    for _ in range(30):  # without batch norm statistics, the logits hardly depend on the input
        network(torch.randn(4, 1, 32, 32))
    original_state = copy.deepcopy(network.state_dict())
    backend = BACKENDS[name].load(network, CPU, exact=False)
    if backend is None:
        pytest.skip(f"this processor does not support {name}")

    logits, labels = backend.predict_logits(stacks.numpy()), backend.predict_labels(stacks.numpy(), [0.3] * 2)

    torch.testing.assert_close(network.state_dict(), original_state, rtol=0, atol=0)
    expected = network.eval()(stacks).permute(0, 2, 3, 1).detach().numpy()
    assert (logits.shape, logits.dtype, labels.dtype) == (expected.shape, np.float32, np.uint8)
    assert logits.flags.c_contiguous and labels.flags.c_contiguous
    assert np.abs(logits - expected).mean(axis=(1, 2, 3)).max() < 0.03
    assert np.array_equal(labels, apply_cutoffs(logits, [0.3] * 2))


@pytest.mark.parametrize(("architecture", "exact"), [("unet", False), ("unet-compact", True)])
def test_load_backend_selects_eager_for_other_architectures_and_exact(architecture, exact):
    name, backend = load_backend(build_network(architecture, 2, 1 / 16), CPU, exact=exact)
    assert name == "eager" and isinstance(backend, BACKENDS["eager"])
