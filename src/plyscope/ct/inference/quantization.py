"""Symmetric per-channel quantization of convolution weights."""

import torch
from torch import Tensor, nn

from plyscope.ct.networks.compact_unet import CompactUNet

# Seven bits: without VNNI, a CPU sums pairs of products in 16 bits, which 8-bit weights would overflow.
_MAX_QUANTIZED_WEIGHT = 63


def quantize_weights(weights: Tensor) -> tuple[Tensor, Tensor]:
    """Quantize the weights of a convolution to seven bits.

    Parameters
    ----------
    weights
        (output channels, input channels, rows, columns).

    Returns
    -------
    quantized
        Integer values from -63 to 63, with the shape and dtype of `weights`.
    scales
        (output channels, 1, 1, 1), such that ``quantized * scales`` approximates `weights`.
    """
    scales = weights.abs().amax((1, 2, 3), keepdim=True).clamp(min=1e-12) / _MAX_QUANTIZED_WEIGHT
    return (weights / scales).round(), scales


@torch.no_grad()
def round_weights(network: CompactUNet) -> None:
    """Round the convolution weights to their quantized values, so that all backends run the same network.

    Parameters
    ----------
    network
        The network, which is modified in place.
    """
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.copy_(torch.mul(*quantize_weights(module.weight)))
