"""Floating-point inference in PyTorch's eager mode, for every architecture and device."""

import copy
from collections.abc import Sequence
from typing import Self

import torch

from plyscope.core.ml.device import supports_bfloat16
from plyscope.ct.inference.thresholding import apply_cutoffs
from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import fold_batch_norm
from plyscope.ct.networks.compact_unet import to_channels_last
from plyscope.ct.types import Array, Labels


class EagerBackend:
    """An `InferenceBackend` that runs a channels-last copy of the network, with batch norm folded.

    Parameters
    ----------
    network
        The trained network, which is not modified.
    device
        The compute device.
    dtype
        The floating-point type of the weights and activations.
    """

    def __init__(self, network: SegmentationNetwork, device: torch.device, dtype: torch.dtype) -> None:
        self._network, self._device, self._dtype = copy.deepcopy(network), device, dtype
        fold_batch_norm(self._network)
        self._network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @classmethod
    def load(cls, network: SegmentationNetwork, device: torch.device, *, exact: bool) -> Self:
        """Implement `InferenceBackend.load`: in bfloat16 where that is native and allowed, else float32."""
        use_bfloat16 = not exact and supports_bfloat16(device)
        return cls(network, device, torch.bfloat16 if use_bfloat16 else torch.float32)

    @torch.inference_mode()
    def predict_logits(self, stacks: Array) -> Array:
        """Implement `InferenceBackend.predict_logits`."""
        logits = self._network(torch.from_numpy(stacks).to(self._device, self._dtype))
        return to_channels_last(logits).float().cpu().contiguous().numpy()

    def predict_labels(self, stacks: Array, cutoffs: Sequence[float]) -> Labels:
        """Implement `InferenceBackend.predict_labels`."""
        return apply_cutoffs(self.predict_logits(stacks), cutoffs)
