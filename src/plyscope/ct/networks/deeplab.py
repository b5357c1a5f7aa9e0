"""DeepLabv3+ (Chen, Zhu, Papandreou and others, 2018), on ResNet-18 or on Xception."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import build_conv_block, initialize_glorot, scale_channels
from plyscope.ct.networks.resnet import ResNet18
from plyscope.ct.networks.xception import Xception, build_separable_block

_ATROUS_RATES = (6, 12, 18)  # at an output stride of 16


class DeepLab(SegmentationNetwork):
    """An encoder, atrous spatial pyramid pooling (ASPP), and a decoder with one low-level skip.

    Parameters
    ----------
    phase_count, width, batch_norm
        See `build_network`.
    encoder
        With ``"xception"``, the ASPP and the decoder use separable convolutions too.
    output_stride
        The encoder's downsampling factor: 8 or 16.
    """

    size_divisor = 16
    receptive_field_radius = None

    def __init__(
        self,
        phase_count: int,
        width: float,
        batch_norm: bool,
        encoder: Literal["resnet18", "xception"],
        output_stride: int,
    ) -> None:
        super().__init__()
        self.encoder: ResNet18 | Xception
        if encoder == "xception":
            self.encoder, self._skip_level = Xception(width, batch_norm, output_stride), 0
        else:
            self.encoder, self._skip_level = ResNet18(width, batch_norm, output_stride), 1
        build_block = build_separable_block if encoder == "xception" else build_conv_block
        encoder_channels = self.encoder.channels[-1]
        channels, skip_channels = scale_channels(256, width), scale_channels(48, width)
        self.pyramid = nn.ModuleList(
            [
                build_conv_block(encoder_channels, channels, batch_norm, kernel_size=1),
                *(
                    build_block(encoder_channels, channels, batch_norm, dilation=rate * 16 // output_stride)
                    for rate in _ATROUS_RATES
                ),
            ]
        )
        self.whole_image = build_conv_block(encoder_channels, channels, batch_norm, kernel_size=1)
        self.merge = nn.Sequential(
            build_conv_block(5 * channels, channels, batch_norm, kernel_size=1), nn.Dropout(0.1)
        )
        self.detail = build_conv_block(
            self.encoder.channels[self._skip_level], skip_channels, batch_norm, kernel_size=1
        )
        self.head = nn.Sequential(
            build_block(channels + skip_channels, channels, batch_norm),
            build_block(channels, channels, batch_norm),
            nn.Conv2d(channels, phase_count, 1),
        )
        initialize_glorot(self)

    def compute_logits(self, images: Tensor) -> Tensor:
        """Implement `SegmentationNetwork.compute_logits`."""
        levels = self.encoder(images)
        features, skip = levels[-1], self.detail(levels[self._skip_level])
        branches = [branch(features) for branch in self.pyramid]
        branches.append(self.whole_image(features.mean((2, 3), keepdim=True)).expand_as(branches[0]))
        context = _upsample_like(self.merge(torch.cat(branches, 1)), skip)
        return _upsample_like(self.head(torch.cat([context, skip], 1)), images)


def _upsample_like(features: Tensor, reference: Tensor) -> Tensor:
    return functional.interpolate(features, reference.shape[-2:], mode="bilinear")
