"""Building blocks of the tape networks: the paper's encoder, decoder and heads."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from plyscope.tape.config import NetworkSize

_ENCODING_BATCH_SIZE = 512
_DECODER_CHANNELS = 6


@dataclass(frozen=True)
class LayerWidths:
    """The latent width, the channel counts of the two convolutions, and the pooling factor after each."""

    latent: int
    channels: tuple[int, int]
    pool_size: int


LAYER_WIDTHS: dict[NetworkSize, LayerWidths] = {
    "paper": LayerWidths(200, (16, 32), 2),
    "small": LayerWidths(48, (4, 8), 4),
}


def build_mlp(*widths: int, activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    """Build a multilayer perceptron.

    Parameters
    ----------
    *widths
        The input width, the hidden widths and the output width.
    activation
        The activation after each linear layer but the last.

    Returns
    -------
    nn.Sequential
        Linear layers at the even indices, and activations at the odd ones.
    """
    layers: list[nn.Module] = []
    for input_width, output_width in pairwise(widths):
        linear = nn.Linear(input_width, output_width)
        if activation is nn.ReLU and len(widths) > 4:
            nn.init.kaiming_normal_(linear.weight)  # with torch's default, a deep stack's activations vanish
        layers += [linear, activation()]
    return nn.Sequential(*layers[:-1])


def build_head(latent_width: int, layer_count: int, output_width: int) -> nn.Sequential:
    """Build a prediction head, with the initial weights of its last layer scaled by 0.1.

    Parameters
    ----------
    latent_width
        The width of the input and of each hidden layer.
    layer_count
        The number of linear layers.
    output_width
        The number of outputs.

    Returns
    -------
    nn.Sequential
        A multilayer perceptron.
    """
    head = build_mlp(*[latent_width] * layer_count, output_width)
    head[-1].get_parameter("weight").data *= 0.1
    return head


def set_bias(layer: nn.Module, values: Tensor) -> None:
    """Overwrite a layer's bias.

    Parameters
    ----------
    layer
        A module with a parameter named ``bias``.
    values
        The new bias, of the same shape.
    """
    layer.get_parameter("bias").data.copy_(values)


def compute_mean_logits(curves: Tensor) -> Tensor:
    """Compute the bias with which a sigmoid outputs the mean curve.

    Parameters
    ----------
    curves
        DIC curves, of shape (windows, steps).

    Returns
    -------
    Tensor
        Shape (steps,): the logits of the mean curve, which is first clamped to [0.001, 0.999].
    """
    return curves.mean(dim=0).logit(1e-3)


def build_encoder(point_count: int, widths: LayerWidths) -> nn.Sequential:
    """Build the paper's encoder: two convolutions with max pooling, and a linear layer.

    A profile is treated as an image with one row, since only 2D layers have fast channels-last kernels.

    Parameters
    ----------
    point_count
        The input length.
    widths
        The layer widths.

    Returns
    -------
    nn.Sequential
        Maps (batch, point_count) to (batch, widths.latent).
    """
    first_channels, second_channels = widths.channels
    encoder = nn.Sequential(
        nn.Unflatten(1, (1, 1, point_count)),
        nn.Conv2d(1, first_channels, (1, 5), padding=(0, 2)),
        nn.MaxPool2d((1, widths.pool_size), ceil_mode=True),
        nn.ReLU(),  # commutes with max pooling, and has fewer values to process after it
        nn.Conv2d(first_channels, second_channels, (1, 3), padding=(0, 1)),
        nn.MaxPool2d((1, widths.pool_size), ceil_mode=True),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(second_channels * _compute_pooled_length(point_count, widths), widths.latent),
    )
    encoder.to(memory_format=torch.channels_last)
    return encoder


@torch.no_grad()
def encode_in_batches(encoder: nn.Module, inputs: Tensor) -> Tensor:
    """Encode a whole dataset with bounded memory, and without gradients.

    Parameters
    ----------
    encoder
        The encoder.
    inputs
        Shape (windows, inputs).

    Returns
    -------
    Tensor
        Shape (windows, latent width).
    """
    return torch.cat([encoder(batch) for batch in inputs.split(_ENCODING_BATCH_SIZE)])


def _compute_pooled_length(point_count: int, widths: LayerWidths) -> int:
    return -(-point_count // widths.pool_size**2)


class Decoder(nn.Module):
    """The paper's decoder: two linear layers, then transposed convolutions to 6 channels and to 1.

    The kernel size equals the stride, so each convolution is implemented as a linear layer applied at
    every position, which is several times as fast on a CPU.

    Parameters
    ----------
    point_count
        The output length.
    widths
        The layer widths.
    """

    def __init__(self, point_count: int, widths: LayerWidths) -> None:
        super().__init__()
        self.point_count = point_count
        channels, pooled_length = widths.channels[1], _compute_pooled_length(point_count, widths)
        self.expand = build_mlp(widths.latent, widths.latent, channels * pooled_length)
        self.upsample = nn.ModuleList(
            [
                nn.Linear(channels, _DECODER_CHANNELS * widths.pool_size),
                nn.Linear(_DECODER_CHANNELS, widths.pool_size),
            ]
        )

    def forward(self, latents: Tensor) -> Tensor:
        """Map `latents` of shape (batch, latent width) to outputs of shape (batch, point_count)."""
        activations: Tensor = self.expand(latents)
        for layer in self.upsample:
            activations = layer(activations.relu().view(-1, layer.get_parameter("weight").shape[1]))
        return activations.view(len(latents), -1)[:, : self.point_count]
