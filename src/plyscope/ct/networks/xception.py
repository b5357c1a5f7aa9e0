"""The aligned Xception of DeepLabv3+ (Chen, Zhu, Papandreou and others, 2018)."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from plyscope.ct.networks.blocks import build_conv_block, scale_channels
from plyscope.ct.networks.resnet import ResidualBlock, build_projection


def build_separable_block(
    in_channels: int,
    out_channels: int,
    batch_norm: bool,
    stride: int = 1,
    *,
    dilation: int = 1,
    relu: bool = True,
) -> nn.Sequential:
    """Build a depthwise 3×3 convolution block, followed by a pointwise one.

    Parameters
    ----------
    in_channels, out_channels
        The channel counts.
    stride, dilation
        Of the depthwise convolution.
    batch_norm, relu
        Whether each layer follows both convolutions.

    Returns
    -------
    nn.Sequential
        The two blocks.
    """
    return nn.Sequential(
        build_conv_block(
            in_channels, in_channels, batch_norm, stride, dilation=dilation, groups=in_channels, relu=relu
        ),
        build_conv_block(in_channels, out_channels, batch_norm, kernel_size=1, relu=relu),
    )


def _build_body(channels: Sequence[int], stride: int, dilation: int, batch_norm: bool) -> nn.Sequential:
    """Build three separable convolutions, each preceded by a ReLU. `stride` applies to the last."""
    blocks = (
        build_separable_block(*pair, batch_norm, block_stride, dilation=dilation, relu=False)
        for pair, block_stride in zip(pairwise(channels), (1, 1, stride), strict=True)
    )
    return nn.Sequential(*(nn.Sequential(nn.ReLU(), block) for block in blocks))


class Xception(nn.Module):
    """The Xception encoder, with a low-level output before the second block downsamples.

    Parameters
    ----------
    width, batch_norm
        See `build_network`.
    output_stride
        The total downsampling factor: 8 or 16.

    Attributes
    ----------
    channels
        The channel count of each output.
    """

    def __init__(self, width: float, batch_norm: bool, output_stride: int) -> None:
        super().__init__()

        def scale_all(*channels: int) -> list[int]:
            return [scale_channels(count, width) for count in channels]

        def build_block(channels: list[int], stride: int = 1, dilation: int = 1) -> ResidualBlock:
            body = _build_body(channels, stride, dilation, batch_norm)
            return ResidualBlock(body, channels[0], channels[-1], stride, batch_norm)

        dilation = 16 // output_stride
        stem_channels = scale_all(32, 64)
        entry_channels, skip_channels, out_channels = scale_all(128, 256, 2048)
        self.channels = [skip_channels, out_channels]
        self.entry = nn.Sequential(
            build_conv_block(1, stem_channels[0], batch_norm, 2),
            build_conv_block(stem_channels[0], stem_channels[1], batch_norm),
            build_block(scale_all(64, 128, 128, 128), 2),
        )
        second_body = _build_body(scale_all(128, 256, 256, 256), 2, 1, batch_norm)
        self.before_tap, self.after_tap = nn.Sequential(second_body[0], second_body[1]), second_body[2]
        self.around_tap = build_projection(entry_channels, skip_channels, 2, batch_norm)
        self.rest = nn.Sequential(
            build_block(scale_all(256, 728, 728, 728), output_stride // 8),
            *(build_block(scale_all(728, 728, 728, 728), 1, dilation) for _ in range(16)),
            build_block(scale_all(728, 728, 1024, 1024), 1, dilation),
            *(
                build_separable_block(*pair, batch_norm, dilation=2 * dilation)
                for pair in pairwise(scale_all(1024, 1536, 1536, 2048))
            ),
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return the features at 1/4 and at 1/`output_stride`, for (batch, 1, rows, columns) `images`."""
        features = self.entry(images)
        skip = self.before_tap(features)
        return [skip, self.rest(self.after_tap(skip) + self.around_tap(features))]
