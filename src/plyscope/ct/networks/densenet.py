"""FC-DenseNet-103 (Jégou, Drozdzal, Vazquez and others, 2016)."""

import torch
from torch import Tensor, nn

from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import BatchNorm, build_upsampling_conv, initialize_glorot, scale_channels

_BLOCK_LAYER_COUNTS = (4, 5, 7, 10, 12)
_BOTTLENECK_LAYER_COUNT = 15


def _build_layer(in_channels: int, out_channels: int, kernel_size: int, batch_norm: bool) -> nn.Sequential:
    preactivation = [BatchNorm(in_channels), nn.ReLU(inplace=True)] if batch_norm else [nn.ReLU()]
    conv = nn.Conv2d(in_channels, out_channels, kernel_size, padding="same")
    return nn.Sequential(*preactivation, conv, nn.Dropout(0.2))


class DenseBlock(nn.Module):
    """Layers that each take the block's input and the outputs of all earlier layers.

    Parameters
    ----------
    in_channels
        The input channel count.
    layer_count
        The number of layers.
    growth_rate
        The output channel count of each layer.
    batch_norm
        Whether the layers have batch norm.
    """

    def __init__(self, in_channels: int, layer_count: int, growth_rate: int, batch_norm: bool) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            _build_layer(in_channels + index * growth_rate, growth_rate, 3, batch_norm)
            for index in range(layer_count)
        )

    def forward(self, features: Tensor) -> Tensor:
        """Return `features`, concatenated along the channel axis with the output of each layer."""
        for layer in self.layers:
            features = torch.cat([features, layer(features)], 1)
        return features


class FCDenseNet(SegmentationNetwork):
    """Five dense blocks down and five up, with concatenated skips.

    Parameters
    ----------
    phase_count, width, batch_norm
        See `build_network`.
    """

    size_divisor = 32
    receptive_field_radius = None

    def __init__(self, phase_count: int, width: float, batch_norm: bool) -> None:
        super().__init__()
        channels, growth_rate = scale_channels(48, width), scale_channels(16, width)
        self.stem = nn.Conv2d(1, channels, 3, padding=1)
        self.down, self.shrink, self.enlarge, self.up = (nn.ModuleList() for _ in range(4))
        skip_channels = []
        for layer_count in _BLOCK_LAYER_COUNTS:
            self.down.append(DenseBlock(channels, layer_count, growth_rate, batch_norm))
            channels += layer_count * growth_rate
            skip_channels.append(channels)
            self.shrink.append(
                nn.Sequential(_build_layer(channels, channels, 1, batch_norm), nn.MaxPool2d(2))
            )
        self.middle = DenseBlock(channels, _BOTTLENECK_LAYER_COUNT, growth_rate, batch_norm)
        added_channels = _BOTTLENECK_LAYER_COUNT * growth_rate
        for layer_count in reversed(_BLOCK_LAYER_COUNTS):
            self.enlarge.append(build_upsampling_conv(added_channels, added_channels))
            channels = added_channels + skip_channels.pop()
            self.up.append(DenseBlock(channels, layer_count, growth_rate, batch_norm))
            added_channels = layer_count * growth_rate
        self.head = nn.Conv2d(channels + added_channels, phase_count, 1)
        initialize_glorot(self)

    def compute_logits(self, images: Tensor) -> Tensor:
        """Implement `SegmentationNetwork.compute_logits`."""
        features, skips = self.stem(images), []
        for block, transition_down in zip(self.down, self.shrink, strict=True):
            skips.append(block(features))
            features = transition_down(skips[-1])
        features = self.middle(features)
        for transition_up, block in zip(self.enlarge, self.up, strict=True):
            added_features = features[:, -transition_up.in_channels :]  # type: ignore[operator]
            features = block(torch.cat([transition_up(added_features), skips.pop()], 1))
        return self.head.forward(features)
