"""SegNet (Badrinarayanan, Kendall and Cipolla, 2017)."""

from torch import Tensor, nn
from torch.nn import functional

from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.blocks import build_conv_stack, get_vgg16_channels, initialize_glorot


class SegNet(SegmentationNetwork):
    """VGG-16 and a mirrored decoder, which upsamples with the encoder's pooling indices.

    Parameters
    ----------
    phase_count, width, batch_norm
        See `build_network`.
    """

    size_divisor = 32
    receptive_field_radius = None

    def __init__(self, phase_count: int, width: float, batch_norm: bool) -> None:
        super().__init__()
        encoder_stages = get_vgg16_channels(width)
        head_channels = encoder_stages[0][-1]
        decoder_stages = [channels[::-1] for channels in reversed(encoder_stages)]
        decoder_stages[-1][-1] = head_channels
        self.down = nn.ModuleList(build_conv_stack(channels, batch_norm) for channels in encoder_stages)
        self.up = nn.ModuleList(build_conv_stack(channels, batch_norm) for channels in decoder_stages)
        self.head = nn.Conv2d(head_channels, phase_count, 1)
        initialize_glorot(self)

    def compute_logits(self, images: Tensor) -> Tensor:
        """Implement `SegmentationNetwork.compute_logits`."""
        features, pooling_indices = images, []
        for down in self.down:
            features, indices = functional.max_pool2d(down(features), 2, return_indices=True)
            pooling_indices.append(indices)
        for up in self.up:
            features = up(functional.max_unpool2d(features, pooling_indices.pop(), (2, 2)))
        return self.head.forward(features)
