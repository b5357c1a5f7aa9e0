"""Layers and utilities that the architectures share.

As in the paper's networks, a convolution keeps its bias even where batch norm follows it.
"""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

# The output channels of each 3×3 convolution, by stage.
_VGG16_CHANNELS = ((64,) * 2, (128,) * 2, (256,) * 3, (512,) * 3, (512,) * 3)


class BatchNorm(nn.BatchNorm2d):
    """Batch norm that also trains on one value per channel, as global pooling of one image gives."""

    def forward(self, features: Tensor) -> Tensor:
        """Normalize `features`; by the running statistics if the batch has no variance."""
        if features.numel() > self.num_features:
            return super().forward(features)
        return functional.batch_norm(
            features, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
        )


def scale_channels(channels: int, width: float) -> int:
    """Apply a width multiplier to a channel count.

    Parameters
    ----------
    channels
        The count at a width of 1.
    width
        The multiplier.

    Returns
    -------
    int
        The rounded product, at least 2.
    """
    return max(round(channels * width), 2)


def add_norm_and_relu(
    conv: nn.Conv2d | nn.ConvTranspose2d, batch_norm: bool, relu: bool = True
) -> nn.Sequential:
    """Follow a convolution with batch norm and ReLU.

    Parameters
    ----------
    conv
        The convolution.
    batch_norm, relu
        Whether to add each layer.

    Returns
    -------
    nn.Sequential
        The layers.
    """
    block = nn.Sequential(conv)
    if batch_norm:
        block.append(BatchNorm(conv.out_channels))
    if relu:
        block.append(nn.ReLU(inplace=True))
    return block


def build_conv_block(
    in_channels: int,
    out_channels: int,
    batch_norm: bool,
    stride: int = 1,
    *,
    kernel_size: int = 3,
    dilation: int = 1,
    groups: int = 1,
    relu: bool = True,
) -> nn.Sequential:
    """Build a convolution with "same" padding, followed by batch norm and ReLU.

    Parameters
    ----------
    in_channels, out_channels, stride, kernel_size, dilation, groups
        See `torch.nn.Conv2d`.
    batch_norm, relu
        Whether to add each layer.

    Returns
    -------
    nn.Sequential
        The layers.
    """
    padding = kernel_size // 2 * dilation
    conv = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding, dilation, groups)
    return add_norm_and_relu(conv, batch_norm, relu)


def build_conv_stack(channels: Sequence[int], batch_norm: bool) -> nn.Sequential:
    """Build a sequence of 3×3 convolution blocks.

    Parameters
    ----------
    channels
        The input channel count, then the output channel count of each block.
    batch_norm
        Whether the blocks have batch norm.

    Returns
    -------
    nn.Sequential
        The blocks.
    """
    return nn.Sequential(*(build_conv_block(*pair, batch_norm) for pair in pairwise(channels)))


def build_upsampling_conv(in_channels: int, out_channels: int) -> nn.ConvTranspose2d:
    """Build a 3×3 transposed convolution that doubles the rows and columns.

    Parameters
    ----------
    in_channels, out_channels
        The channel counts.

    Returns
    -------
    nn.ConvTranspose2d
        The layer.
    """
    return nn.ConvTranspose2d(in_channels, out_channels, 3, stride=2, padding=1, output_padding=1)


def get_vgg16_channels(width: float) -> list[list[int]]:
    """Return the channel counts of VGG-16 for one input channel.

    Parameters
    ----------
    width
        The multiplier of the channel counts.

    Returns
    -------
    list of list of int
        For each stage, the `channels` argument of `build_conv_stack`.

    Examples
    --------
    >>> get_vgg16_channels(0.5)[:2]
    [[1, 32, 32], [32, 64, 64]]
    """
    stages = [[scale_channels(channels, width) for channels in stage] for stage in _VGG16_CHANNELS]
    return [[previous_stage[-1], *stage] for previous_stage, stage in pairwise([[1], *stages])]


def initialize_glorot(network: nn.Module) -> None:
    """Initialize convolutions as Keras does: Glorot-uniform weights and zero biases.

    PyTorch's default weights are smaller, and stall deep networks that have no batch norm.

    Parameters
    ----------
    network
        The network, which is modified in place.
    """
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d) and module.bias is not None:
            nn.init.xavier_uniform_(module.weight)
            nn.init.zeros_(module.bias)


def count_parameters(network: nn.Module) -> int:
    """Count parameters as Keras and the paper do.

    Parameters
    ----------
    network
        The network.

    Returns
    -------
    int
        The count, including batch norm's running means and variances.
    """
    return sum(tensor.numel() for tensor in network.state_dict().values() if tensor.is_floating_point())


def fold_batch_norm(network: nn.Module) -> None:
    """Fuse each batch norm that follows a convolution into that convolution, for inference.

    Parameters
    ----------
    network
        The network, which is modified in place and left in eval mode.
    """
    for block in [module for module in network.eval().modules() if isinstance(module, nn.Sequential)]:
        for index in range(len(block) - 1):
            conv, norm = block[index], block[index + 1]
            if isinstance(conv, nn.Conv2d | nn.ConvTranspose2d) and isinstance(norm, nn.BatchNorm2d):
                block[index] = fuse_conv_bn_eval(conv, norm, isinstance(conv, nn.ConvTranspose2d))
                block[index + 1] = nn.Identity()
