"""FCN-16s and FCN-8s (Long, Shelhamer and Darrell, 2015) on VGG-16."""

import numpy as np
import torch
from torch import Tensor, nn

from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import (
    build_conv_block,
    build_conv_stack,
    get_vgg16_channels,
    initialize_glorot,
    scale_channels,
)


class FCN(SegmentationNetwork):
    """Scores at 1/32 resolution, fused with those of finer stages and then upsampled in one step.

    Parameters
    ----------
    phase_count, width, batch_norm
        See `build_network`.
    output_stride
        The downsampling factor of the finest stage that is fused: 8 or 16.
    """

    size_divisor = 32
    receptive_field_radius = None

    def __init__(self, phase_count: int, width: float, batch_norm: bool, output_stride: int) -> None:
        super().__init__()
        stages, classifier_channels = get_vgg16_channels(width), scale_channels(4096, width)
        self.stages = nn.ModuleList(
            nn.Sequential(build_conv_stack(channels, batch_norm), nn.MaxPool2d(2)) for channels in stages
        )
        self.classifier = nn.Sequential(
            build_conv_block(stages[-1][-1], classifier_channels, batch_norm, kernel_size=7),
            nn.Dropout(0.5),
            build_conv_block(classifier_channels, classifier_channels, batch_norm, kernel_size=1),
            nn.Dropout(0.5),
            nn.Conv2d(classifier_channels, phase_count, 1),
        )
        skip_stages = {16: [stages[3]], 8: [stages[3], stages[2]]}[output_stride]
        self.skips = nn.ModuleList(nn.Conv2d(channels[-1], phase_count, 1) for channels in skip_stages)
        initialize_glorot(self)
        self.doublings = nn.ModuleList(_build_bilinear_upsampler(phase_count, 2) for _ in skip_stages)
        self.head = _build_bilinear_upsampler(phase_count, output_stride)

    def compute_logits(self, images: Tensor) -> Tensor:
        """Implement `SegmentationNetwork.compute_logits`."""
        levels = [images]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        scores = self.classifier(levels.pop())
        for upsample, skip in zip(self.doublings, self.skips, strict=True):
            scores = upsample(scores) + skip(levels.pop())
        return self.head.forward(scores)


def _build_bilinear_upsampler(channels: int, factor: int) -> nn.ConvTranspose2d:
    """Build a transposed convolution that is initialized to bilinear interpolation of each channel."""
    layer = nn.ConvTranspose2d(channels, channels, 2 * factor, stride=factor, padding=factor // 2)
    kernel_1d = 1 - np.abs(np.arange(2 * factor) + 0.5 - factor) / factor
    with torch.no_grad():
        layer.weight.copy_(
            torch.from_numpy(np.eye(channels)[:, :, None, None] * np.outer(kernel_1d, kernel_1d))
        )
        layer.get_parameter("bias").zero_()
    return layer
