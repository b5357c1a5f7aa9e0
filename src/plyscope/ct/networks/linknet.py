"""LinkNet (Chaurasia and Culurciello, 2017)."""

from itertools import pairwise

from torch import Tensor, nn

from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import (
    add_norm_and_relu,
    build_conv_block,
    build_upsampling_conv,
    initialize_glorot,
    scale_channels,
)
from plyscope.ct.networks.resnet import ResNet18


class LinkNet(SegmentationNetwork):
    """ResNet-18, with each stage's input added to the output of its decoder.

    Parameters
    ----------
    phase_count, width, batch_norm
        See `build_network`.
    """

    size_divisor = 32
    receptive_field_radius = None

    def __init__(self, phase_count: int, width: float, batch_norm: bool) -> None:
        super().__init__()
        self.encoder = ResNet18(width, batch_norm)
        self.decoders = nn.ModuleList(
            _build_decoder(coarse, fine, batch_norm, upsample=stage_index > 0)
            for stage_index, (fine, coarse) in enumerate(pairwise(self.encoder.channels))
        )
        head_channels = scale_channels(32, width)
        self.head = nn.Sequential(
            add_norm_and_relu(build_upsampling_conv(self.encoder.channels[0], head_channels), batch_norm),
            build_conv_block(head_channels, head_channels, batch_norm),
            nn.ConvTranspose2d(head_channels, phase_count, 2, stride=2),
        )
        initialize_glorot(self)

    def compute_logits(self, images: Tensor) -> Tensor:
        """Implement `SegmentationNetwork.compute_logits`."""
        *levels, features = self.encoder(images)
        for decoder in reversed(self.decoders):
            features = decoder(features) + levels.pop()
        logits: Tensor = self.head(features)
        return logits


def _build_decoder(in_channels: int, out_channels: int, batch_norm: bool, upsample: bool) -> nn.Sequential:
    channels = scale_channels(in_channels, 1 / 4)
    conv = (
        build_upsampling_conv(channels, channels) if upsample else nn.Conv2d(channels, channels, 3, padding=1)
    )
    return nn.Sequential(
        build_conv_block(in_channels, channels, batch_norm, kernel_size=1),
        add_norm_and_relu(conv, batch_norm),
        build_conv_block(channels, out_channels, batch_norm, kernel_size=1),
    )
