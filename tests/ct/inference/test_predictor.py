from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from plyscope.ct.imaging.tiling import Tiling
from plyscope.ct.inference import predictor as predictor_module
from plyscope.ct.inference.predictor import Predictor, choose_tiling
from plyscope.ct.inference.quantization import round_weights
from plyscope.ct.inference.thresholding import apply_cutoffs
from plyscope.ct.networks import build_network


def make_tiling(network, size):
    return Tiling(size=size, margin=network.receptive_field_radius, size_divisor=network.size_divisor)


@pytest.mark.parametrize("shape", [(1, 1), (7, 500), (431, 397)])
def test_exact_tiled_logits_equal_network_output(shape):
    torch.manual_seed(0)
    network, image = build_network("unet-compact", 3), torch.randn(shape)
    for _ in range(30):  # accumulates batch norm statistics to fold
        network(torch.randn(4, 1, 32, 32) * 2 + 1)
    expected = network.eval()(image[None, None])[0].permute(1, 2, 0).detach().numpy()
    predictor = Predictor(network, make_tiling(network, 64), exact=True)
    assert np.abs(predictor.predict_logits(image.numpy()) - expected).max() < 1e-4
    assert predictor.backend_name == "eager"


@pytest.mark.parametrize("shape", [(1, 1), (7, 500), (231, 197)])
@pytest.mark.parametrize("phase_count", [2, 5])
def test_default_backend_matches_float32_with_saturated_activations(shape, phase_count):
    torch.manual_seed(0)
    network, image = build_network("unet-compact", phase_count), torch.randn(shape).clamp(-2, 2).numpy()
    for _ in range(60):
        network(torch.randn(4, 1, 32, 32) * 0.3)
    round_weights(network.eval())
    large_tiles, small_tiles = make_tiling(network, 512), make_tiling(network, 64)
    expected = Predictor(network, large_tiles, exact=True).predict_logits(image)
    predictor = Predictor(network, small_tiles)
    logits = predictor.predict_logits(image)
    assert np.abs(logits - expected).mean() < 4 / 255  # one quantization step of an activation
    assert np.allclose(logits, Predictor(network, large_tiles).predict_logits(image), atol=1e-5)
    cutoffs = [0.8 / phase_count] * (phase_count - 1)
    assert (predictor.predict_labels(image, cutoffs) == apply_cutoffs(logits, cutoffs)).all()


def test_predict_batch_labels_equals_labels_of_each_image_and_stack():
    torch.manual_seed(0)
    network, stacks = build_network("unet-compact", 2), torch.randn(2, 1, 21, 230).numpy()
    predictor = Predictor(network, make_tiling(network, 64))
    probabilities = torch.from_numpy(predictor.predict_logits(stacks[0])).softmax(-1)
    cutoffs = [probabilities[..., 1].median().item()]  # so that both labels occur
    for stack, labels in zip(stacks, predictor.predict_batch_labels(stacks, cutoffs), strict=True):
        assert (labels == predictor.predict_labels(stack, cutoffs)).mean() > 0.999
        assert (labels == predictor.predict_labels(stack[0], cutoffs)).mean() > 0.999


def test_backend_loads_once_on_first_use(monkeypatch):
    load_backend = Mock(wraps=predictor_module.load_backend)
    monkeypatch.setattr(predictor_module, "load_backend", load_backend)
    network = build_network("unet-compact", 2)
    predictor = Predictor(network, choose_tiling(network, 64))
    load_backend.assert_not_called()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(predictor.predict_logits, np.zeros((4, 8, 8), np.float32)))
    load_backend.assert_called_once()
