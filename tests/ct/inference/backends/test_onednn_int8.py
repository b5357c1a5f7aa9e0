from types import SimpleNamespace

import numpy as np
import pytest
import torch

from plyscope.ct.inference.backends import load_backend, onednn_int8
from plyscope.ct.inference.backends.onednn_int8 import OneDnnInt8Backend, supports_int8
from plyscope.ct.networks import build_network

CPU = torch.device("cpu")

pytestmark = pytest.mark.skipif(not supports_int8(CPU), reason="needs AVX2 and oneDNN")


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = build_network("unet-compact", 3)
    for _ in range(30):  # without batch norm statistics, the logits hardly depend on the input
        network(torch.randn(4, 1, 32, 32) * 0.3)
    return network.eval()


def patch_convolution(monkeypatch, modify_output):
    """Pass the output of oneDNN's convolution through `modify_output`."""
    convolve = torch.ops.onednn.qconv_pointwise
    monkeypatch.setattr(torch.ops.onednn, "qconv_pointwise", lambda *args: modify_output(convolve(*args)))


def assert_falls_back_to_eager(network, caplog):
    name, backend = load_backend(network, CPU)
    assert name == "eager"
    assert backend.predict_logits(np.zeros((1, 1, 5, 7), np.float32)).shape == (1, 5, 7, 3)
    (record,) = caplog.records
    assert record.levelname == "WARNING" and torch.__version__ in record.getMessage()


def test_load_backend_selects_int8_without_warning_or_random_draws(network, caplog):
    rng_state = torch.get_rng_state()
    assert load_backend(network, CPU)[0] == "onednn_int8"
    assert not caplog.records and torch.equal(torch.get_rng_state(), rng_state)


@pytest.mark.parametrize(
    "modify_output",
    [
        pytest.param(torch.zeros_like, id="zeros"),
        pytest.param(lambda output: output // 2 if output.dtype == torch.uint8 else output, id="scale"),
        pytest.param(lambda output: output.flip(1), id="channel order"),
        pytest.param(lambda output: output * torch.nan if output.is_floating_point() else output, id="nan"),
        pytest.param(lambda output: output[:, :8] if output.is_floating_point() else output, id="shape"),
    ],
)
def test_wrong_operator_output_falls_back_to_eager(network, monkeypatch, caplog, modify_output):
    patch_convolution(monkeypatch, modify_output)
    assert_falls_back_to_eager(network, caplog)


def test_missing_operator_falls_back_to_eager(network, monkeypatch, caplog):
    monkeypatch.setattr(torch.ops, "onednn", SimpleNamespace())
    assert_falls_back_to_eager(network, caplog)


def test_changed_operator_signature_falls_back_to_eager(network, monkeypatch, caplog):
    prepack = torch.ops.onednn.qconv_prepack
    monkeypatch.setattr(torch.ops.onednn, "qconv_prepack", lambda *args: prepack(*args[1:]))
    assert_falls_back_to_eager(network, caplog)


def test_self_test_propagates_memory_error(network, monkeypatch):
    def raise_memory_error(output):
        raise MemoryError

    patch_convolution(monkeypatch, raise_memory_error)
    with pytest.raises(MemoryError):
        load_backend(network, CPU)


def test_unsupported_processor_selects_eager_without_warning(network, monkeypatch, caplog):
    monkeypatch.setattr(onednn_int8, "supports_int8", lambda device: False)
    assert load_backend(network, CPU)[0] == "eager"
    assert not caplog.records


def test_predict_logits_rejects_stack_of_several_slices(network):
    with pytest.raises(ValueError, match=r"\(1, 3, 8, 8\)"):
        OneDnnInt8Backend(network).predict_logits(np.zeros((1, 3, 8, 8), np.float32))
