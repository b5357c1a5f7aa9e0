"""U-Net (Ronneberger, Fischer and Brox, 2015)."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import add_norm_and_relu, build_conv_stack, initialize_glorot, scale_channels


class UNet(SegmentationNetwork):
    """The five-level U-Net, with padded convolutions.

    Parameters
    ----------
    phase_count, width, batch_norm
        See `build_network`.
    """

    size_divisor = 16
    receptive_field_radius = 112

    def __init__(self, phase_count: int, width: float, batch_norm: bool) -> None:
        super().__init__()
        channels = [scale_channels(count, width) for count in (64, 128, 256, 512, 1024)]
        self.down = nn.ModuleList(
            build_conv_stack((fine, coarse, coarse), batch_norm) for fine, coarse in pairwise([1, *channels])
        )
        self.enlarge = nn.ModuleList(
            add_norm_and_relu(nn.ConvTranspose2d(coarse, fine, 2, stride=2), batch_norm)
            for coarse, fine in pairwise(channels[::-1])
        )
        self.up = nn.ModuleList(
            build_conv_stack((2 * count, count, count), batch_norm) for count in channels[-2::-1]
        )
        self.head = nn.Conv2d(channels[0], phase_count, 1)
        initialize_glorot(self)

    def compute_logits(self, images: Tensor) -> Tensor:
        """Implement `SegmentationNetwork.compute_logits`."""
        levels: list[Tensor] = []
        for down in self.down:
            levels.append(down(functional.max_pool2d(levels[-1], 2) if levels else images))
        features = levels.pop()
        for upsample, up in zip(self.enlarge, self.up, strict=True):
            features = up(torch.cat([levels.pop(), upsample(features)], 1))
        return self.head.forward(features)
