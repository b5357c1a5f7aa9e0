"""ResNet-18 (He, Zhang, Ren and Sun, 2016), the encoder of LinkNet and of one DeepLabv3+."""

from itertools import pairwise

from torch import Tensor, nn

from plyscope.ct.networks.blocks import build_conv_block, scale_channels


def build_projection(in_channels: int, out_channels: int, stride: int, batch_norm: bool) -> nn.Sequential:
    """Build a projection shortcut: a strided 1×1 convolution.

    The subsampling is a separate layer, since oneDNN's strided 1×1 convolution crashes on channels-last
    input with few channels.

    Parameters
    ----------
    in_channels, out_channels, stride
        See `torch.nn.Conv2d`.
    batch_norm
        Whether batch norm follows.

    Returns
    -------
    nn.Sequential
        The layers.
    """
    subsampling = [nn.AvgPool2d(1, stride)] if stride > 1 else []
    block = build_conv_block(in_channels, out_channels, batch_norm, kernel_size=1, relu=False)
    return nn.Sequential(*subsampling, block)


class ResidualBlock(nn.Module):
    """A module with a shortcut, which is a projection if the module changes the shape.

    Parameters
    ----------
    body
        The module.
    in_channels, out_channels, stride
        The channel counts and the stride of `body`.
    batch_norm
        Whether the projection has batch norm.
    """

    def __init__(
        self, body: nn.Module, in_channels: int, out_channels: int, stride: int, batch_norm: bool
    ) -> None:
        super().__init__()
        self.body = body
        self.shortcut: nn.Module = nn.Identity()
        if in_channels != out_channels or stride != 1:
            self.shortcut = build_projection(in_channels, out_channels, stride, batch_norm)

    def forward(self, features: Tensor) -> Tensor:
        """Return the sum of the body's and the shortcut's outputs for `features`."""
        output: Tensor = self.body(features) + self.shortcut(features)
        return output


class ResNet18(nn.Module):
    """The ResNet-18 encoder.

    Parameters
    ----------
    width, batch_norm
        See `build_network`.
    output_stride
        The total downsampling factor. Stages that would exceed it use dilation instead of a stride.

    Attributes
    ----------
    channels
        The channel count of each output.
    """

    def __init__(self, width: float, batch_norm: bool, output_stride: int = 32) -> None:
        super().__init__()
        self.channels = [scale_channels(channels, width) for channels in (64, 64, 128, 256, 512)]
        self.stem = nn.Sequential(
            build_conv_block(1, self.channels[0], batch_norm, 2, kernel_size=7), nn.MaxPool2d(3, 2, padding=1)
        )
        self.stages = nn.ModuleList()
        for (in_channels, out_channels), scale in zip(pairwise(self.channels), (4, 8, 16, 32), strict=True):
            stride, dilation = 2 if 4 < scale <= output_stride else 1, max(scale // output_stride, 1)
            stage = nn.Sequential(
                _build_basic_block(in_channels, out_channels, stride, dilation, batch_norm),
                _build_basic_block(out_channels, out_channels, 1, dilation, batch_norm),
            )
            self.stages.append(stage)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the features of the stem and of each stage, for (batch, 1, rows, columns) `images`."""
        levels = [self.stem(images)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        return levels


def _build_basic_block(
    in_channels: int, out_channels: int, stride: int, dilation: int, batch_norm: bool
) -> nn.Sequential:
    body = nn.Sequential(
        build_conv_block(in_channels, out_channels, batch_norm, stride, dilation=dilation),
        build_conv_block(out_channels, out_channels, batch_norm, dilation=dilation, relu=False),
    )
    block = ResidualBlock(body, in_channels, out_channels, stride, batch_norm)
    return nn.Sequential(block, nn.ReLU(inplace=True))
