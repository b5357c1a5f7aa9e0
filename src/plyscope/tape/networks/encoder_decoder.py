"""The paper's small supervised network, which predicts a DIC curve and no class."""

from typing import override

import torch
from torch import Tensor, nn

from plyscope.tape.networks.base import NetworkOutputs, NetworkShape, TapeNetwork
from plyscope.tape.networks.layers import compute_mean_logits
from plyscope.tape.networks.losses import compute_relative_error

_CHANNELS = (4, 8)
_HIDDEN_WIDTH = 18
_DROPOUT_PROBABILITY = 0.05
_KERNEL_SIZE, _STRIDE, _POOL_SIZE = 9, 3, 2
_DOWNSAMPLING_FACTOR = (_STRIDE * _POOL_SIZE) ** 2


class EncoderDecoder(TapeNetwork):
    """Strided convolutions from the profile to the descriptors, and transposed ones to the DIC curve.

    Parameters
    ----------
    shape
        The network's dimensions. `size` and `classes` are not used.
    """

    def __init__(self, shape: NetworkShape) -> None:
        super().__init__()
        first_channels, second_channels = _CHANNELS
        self.curve_steps = shape.steps
        encoded_length = -(-shape.inputs // _DOWNSAMPLING_FACTOR)
        decoder_input_length = -(-shape.steps // _DOWNSAMPLING_FACTOR)
        self.encoder = nn.Sequential(
            nn.Unflatten(1, (1, shape.inputs)),
            *_build_downsampling_block(1, first_channels),
            *_build_downsampling_block(first_channels, second_channels),
            nn.Flatten(),
            nn.Linear(second_channels * encoded_length, _HIDDEN_WIDTH),
            nn.ReLU(),
            nn.Linear(_HIDDEN_WIDTH, shape.rank),
        )
        self.decoder = nn.Sequential(
            nn.Linear(shape.rank, _HIDDEN_WIDTH),
            nn.ReLU(),
            nn.Linear(_HIDDEN_WIDTH, second_channels * decoder_input_length),
            nn.Unflatten(1, (second_channels, decoder_input_length)),
            *_build_upsampling_block(second_channels, first_channels),
            *_build_upsampling_block(first_channels, 1),
            nn.Flatten(),
        )
        self.curve_bias = nn.Parameter(torch.zeros(shape.steps))

    @override
    def forward(self, inputs: Tensor, reconstruct: bool = False) -> NetworkOutputs:
        descriptors = self.encoder(inputs)
        return NetworkOutputs(descriptors, None, self._decode_curves(descriptors), None)

    @override
    def compute_loss(self, inputs: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
        return compute_relative_error(self._decode_curves(self.encoder(inputs)), targets)

    @override
    def initialize_dic_bias(self, targets: Tensor) -> None:
        self.curve_bias.data.copy_(compute_mean_logits(targets))

    def _decode_curves(self, descriptors: Tensor) -> Tensor:
        return torch.sigmoid(self.decoder(descriptors)[:, : self.curve_steps] + self.curve_bias)


def _build_downsampling_block(input_channels: int, output_channels: int) -> list[nn.Module]:
    return [
        nn.Conv1d(input_channels, output_channels, _KERNEL_SIZE, _STRIDE, padding=_KERNEL_SIZE // 2),
        nn.MaxPool1d(_POOL_SIZE, ceil_mode=True),
        nn.ReLU(),
        nn.Dropout(_DROPOUT_PROBABILITY),
    ]


def _build_upsampling_block(input_channels: int, output_channels: int) -> list[nn.Module]:
    return [
        nn.ReLU(),
        nn.Dropout(_DROPOUT_PROBABILITY),
        nn.Upsample(scale_factor=_POOL_SIZE),
        nn.ConvTranspose1d(input_channels, output_channels, _KERNEL_SIZE, _STRIDE, padding=_STRIDE),
    ]
