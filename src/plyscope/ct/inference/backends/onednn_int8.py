"""8-bit integer inference of the compact U-Net, on oneDNN's kernels.

The operators in ``torch.ops.onednn`` are private, and any torch release may change them. The backend
therefore compares itself with the eager backend when it loads, and declines to load if they disagree.
"""

import copy
import logging
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numba
import numpy as np
import torch
from torch import Tensor, nn

from plyscope.ct.inference.backends.eager import EagerBackend
from plyscope.ct.inference.quantization import quantize_weights
from plyscope.ct.inference.thresholding import apply_cutoffs
from plyscope.ct.intensity.transform import MAX_NORMALIZED_INTENSITY
from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import fold_batch_norm
from plyscope.ct.networks.compact_unet import MAX_ACTIVATION, CompactUNet, to_channels_last
from plyscope.ct.types import Array, Labels

log = logging.getLogger(__name__)


class _Quantization(NamedTuple):
    """An unsigned 8-bit integer q represents ``scale * (q - zero_point)``."""

    scale: float
    zero_point: int


_ACTIVATION_QUANTIZATION = _Quantization(MAX_ACTIVATION / 255, 0)
_INPUT_SCALE, _INPUT_ZERO_POINT = _INPUT_QUANTIZATION = _Quantization(MAX_NORMALIZED_INTENSITY / 127, 128)

_SELF_TEST_SIZE_PX = 32
# Bounds on the mean absolute error of the logits; the relative one is a fraction of their mean magnitude.
# Rounding errors must stay well below their sum, or a working backend would be rejected.
_SELF_TEST_RELATIVE_TOLERANCE = 0.1
_SELF_TEST_ABSOLUTE_TOLERANCE = 2 * _ACTIVATION_QUANTIZATION.scale
# What torch raises for an operator that is missing, has another signature, or has no kernel.
_OPERATOR_ERRORS = (AttributeError, RuntimeError, TypeError)


def supports_int8(device: torch.device) -> bool:
    """Check for hardware on which oneDNN's integer kernels are fast.

    Parameters
    ----------
    device
        The compute device.

    Returns
    -------
    bool
        True for an x86 CPU with AVX2 or AVX-512, if torch was built with oneDNN.
    """
    has_avx2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and has_avx2 and torch.backends.mkldnn.is_available()


class OneDnnInt8Backend:
    """An `InferenceBackend` that runs a copy of the compact U-Net in 8-bit integers.

    Parameters
    ----------
    network
        The trained network, which is not modified.
    """

    def __init__(self, network: CompactUNet) -> None:
        self._network = network = copy.deepcopy(network).cpu()
        fold_batch_norm(network)
        for name, block in list(network.named_modules()):
            if isinstance(block, nn.Sequential) and isinstance(block[0], nn.Conv2d):
                quantization = _INPUT_QUANTIZATION if name == "stem" else _ACTIVATION_QUANTIZATION
                network.set_submodule(name, _QuantizedConv(block[0], quantization, is_output=False))
        network.set_submodule("head", _QuantizedConv(network.head, _ACTIVATION_QUANTIZATION, is_output=True))
        network.set_submodule("merge", _QuantizedSkipMerge())

    @classmethod
    def load(cls, network: SegmentationNetwork, device: torch.device, *, exact: bool) -> Self | None:
        """Implement `InferenceBackend.load`. A failed self-test logs a warning, and returns None."""
        if exact or not isinstance(network, CompactUNet) or not supports_int8(device):
            return None
        backend = cls(network)
        if failure := _run_self_test(backend, EagerBackend(network, device, torch.float32)):
            message = "The int8 backend failed its self-test with torch %s (%s), so a slower backend is used."
            log.warning(message, torch.__version__, failure)
            return None
        return backend

    def predict_logits(self, stacks: Array) -> Array:
        """Implement `InferenceBackend.predict_logits`."""
        return _cells_to_pixels(self._predict_cell_logits(stacks), *stacks.shape[2:])

    def predict_labels(self, stacks: Array, cutoffs: Sequence[float]) -> Labels:
        """Implement `InferenceBackend.predict_labels`."""
        # Thresholding comes first, since labels are fewer bytes to rearrange than logits.
        return _cells_to_pixels(apply_cutoffs(self._predict_cell_logits(stacks), cutoffs), *stacks.shape[2:])

    @torch.inference_mode()
    def _predict_cell_logits(self, stacks: Array) -> Array:
        """Return (batch, rows / 2, columns / 2, 2, 2, phases) logits, for rows and columns rounded up."""
        if stacks.shape[1] != 1:
            raise ValueError(f"stacks must have 1 slice each (got shape {stacks.shape})")
        padded_shape = (size + -size % self._network.size_divisor for size in stacks.shape[2:])
        cells = _quantize_to_cells(np.ascontiguousarray(stacks[:, 0]), *padded_shape)
        logits = self._network.compute_cell_logits(torch.from_numpy(cells))
        return logits.reshape(*cells.shape[:3], 2, 2, -1).contiguous().numpy()


def _run_self_test(backend: OneDnnInt8Backend, reference: EagerBackend) -> str | None:
    """Return a description of the failure, or None if the logits of a noisy intensity ramp agree."""
    noise = np.random.default_rng(0).normal(0, 0.1, (1, 1, _SELF_TEST_SIZE_PX, _SELF_TEST_SIZE_PX))
    stacks = (np.linspace(-1.25, 1.25, _SELF_TEST_SIZE_PX) + noise).astype(np.float32)
    expected = reference.predict_logits(stacks)
    try:
        actual = backend.predict_logits(stacks)
    except _OPERATOR_ERRORS as error:
        return f"{type(error).__name__}: {error}"
    if actual.shape != expected.shape:
        return f"logits have shape {actual.shape}, expected {expected.shape}"
    mean_error = np.abs(actual - expected).mean()
    tolerance = _SELF_TEST_RELATIVE_TOLERANCE * np.abs(expected).mean() + _SELF_TEST_ABSOLUTE_TOLERANCE
    return None if mean_error <= tolerance else f"mean logit error is {mean_error:.3g}, limit {tolerance:.3g}"


class _QuantizedConv(nn.Module):
    """A convolution whose uint8 output saturates where the float activation clips. The last gives float32."""

    def __init__(self, conv: nn.Conv2d, input_quantization: _Quantization, *, is_output: bool) -> None:
        super().__init__()
        weights, scales = quantize_weights(conv.weight.detach())
        geometry, scales = (conv.stride, conv.padding, conv.dilation, 1), scales.flatten()
        assert conv.bias is not None
        zero_points, bias = torch.zeros(len(scales), dtype=torch.int64), conv.bias.detach()
        output_format = (1.0, 0, torch.float32) if is_output else (*_ACTIVATION_QUANTIZATION, None)
        no_fused_activation: tuple[object, ...] = ("none", [], "")
        options = (*geometry, *output_format, *no_fused_activation)

        # The optimal weight layout depends on the input shape, and packing is slow.
        @lru_cache(maxsize=64)
        def get_arguments(input_shape: torch.Size) -> tuple[object, ...]:
            packed_weights = torch.ops.onednn.qconv_prepack(
                weights.to(torch.int8), scales, *input_quantization, *geometry, input_shape
            )
            return *input_quantization, packed_weights, scales, zero_points, bias, *options

        self._get_arguments = get_arguments

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = torch.ops.onednn.qconv_pointwise(features, *self._get_arguments(features.shape))
        return output


class _QuantizedSkipMerge(nn.Module):
    """`SkipMerge` on uint8 features, in place."""

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        coarse_batch, fine_batch = to_channels_last(coarse).numpy(), to_channels_last(fine).numpy()
        for index in range(len(fine_batch)):
            _add_cells_saturating(coarse_batch[index], fine_batch[index])
        return fine


@numba.njit(cache=True, nogil=True)
def _add_cells_saturating(coarse: Array, fine: Array) -> None:
    """Add (rows / 2, columns / 2, 4 × channels) `coarse` to (rows, columns, channels) `fine`, in place."""
    cell_row_size = coarse.shape[2] // 2
    for y in range(len(fine)):
        row = fine[y].reshape(-1, cell_row_size)
        for x in range(len(row)):
            target, addend = row[x], coarse[y // 2, x, y % 2 * cell_row_size :]
            for i in range(cell_row_size):
                target[i] += min(addend[i], np.uint8(255 - target[i]))


@numba.njit(cache=True, nogil=True)
def _quantize_to_cells(images: Array, rows: int, columns: int) -> Array:
    """Quantize images to (batch, rows / 2, columns / 2, 4) cells, padded by replicating the edge."""
    cells = np.empty((len(images), rows // 2, columns // 2, 2), np.uint16)
    row = np.empty(columns, np.uint8)
    pixel_pairs = row.view(np.uint16)
    for index in range(len(images)):
        image, image_cells = images[index], cells[index]
        for y in range(rows):
            values = image[min(y, len(image) - 1)]
            for x in range(len(values)):
                level = values[x] * np.float32(1 / _INPUT_SCALE) + np.float32(_INPUT_ZERO_POINT + 0.5)
                row[x] = np.int32(min(max(level, np.float32(0)), np.float32(255)))
            row[len(values) :] = row[len(values) - 1]
            for x in range(len(pixel_pairs)):
                image_cells[y // 2, x, y % 2] = pixel_pairs[x]
    return cells.view(np.uint8)


def _cells_to_pixels(cells: Array, rows: int, columns: int) -> Array:
    """Rearrange (batch, cell rows, cell columns, 2, 2, ...) to (batch, rows, columns, ...), unpadded."""
    batch_size, cell_rows, cell_columns, _, _, *trailing_shape = cells.shape
    pixel_pairs = cells.reshape(batch_size, cell_rows, cell_columns, 2, -1)
    # Viewed as one opaque item, both pixels of a cell's row are copied at once.
    items = pixel_pairs.view(f"V{pixel_pairs[0, 0, 0, 0].nbytes}").swapaxes(2, 3).copy()
    pixels = items.view(cells.dtype).reshape(batch_size, 2 * cell_rows, 2 * cell_columns, *trailing_shape)
    return np.ascontiguousarray(pixels[:, :rows, :columns])
