"""The production model: an RRAE of invariant features, with monotonic DIC curves."""

from typing import override

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad, smooth_l1_loss, softplus

from plyscope.tape.networks.base import NetworkOutputs, NetworkShape, TapeNetwork
from plyscope.tape.networks.layers import build_mlp, encode_in_batches, set_bias
from plyscope.tape.networks.svd import RankReduction
from plyscope.tape.preprocessing.features import BAND_COUNT

# The DIC values whose travel is predicted. They are dense near 0, where the plate touches only a few peaks.
CONTACT_FRACTIONS = np.concatenate(
    [[0.002, 0.004, 0.008, 0.015, 0.03], np.linspace(0.05, 0.95, 19), [0.98, 1.0]]
)
_MIN_LATENT_WIDTH = 24
_HIDDEN_WIDTH = 128
_BAND_NOISE_STD = 0.3  # of standardized features; each class has the spectra of only a few specimens
_RECONSTRUCTION_LOSS_WEIGHT = 0.3
_DIC_LOSS_WEIGHT = 100.0


class InvariantRrae(TapeNetwork):
    """An RRAE whose DIC head predicts the plate travel to each of `CONTACT_FRACTIONS`.

    The travels are cumulative sums of positive increments, so the curve through them is monotonic and lies
    in [0, 1]. The area between two curves equals the mean absolute difference of their travels, so the
    loss on the travels is δ_DIC itself. The training targets are these travels, in steps, with shape
    (batch, len(CONTACT_FRACTIONS)).

    Parameters
    ----------
    shape
        The network's dimensions. `size` is not used.

    Attributes
    ----------
    shares
        The DIC at each knot of the curve: 0, then `CONTACT_FRACTIONS`. Bundles store it under this name.
    weights
        The quadrature weight of each of `CONTACT_FRACTIONS`.
    """

    shares: Tensor
    weights: Tensor

    def __init__(self, shape: NetworkShape) -> None:
        super().__init__()
        latent_width = max(_MIN_LATENT_WIDTH, 2 * shape.rank)
        self.curve_steps = shape.steps
        self.encoder = build_mlp(shape.inputs, _HIDDEN_WIDTH, _HIDDEN_WIDTH, latent_width, activation=nn.SiLU)
        self.bottleneck = RankReduction(latent_width, shape.rank)
        self.decoder = build_mlp(latent_width, _HIDDEN_WIDTH // 2, shape.inputs, activation=nn.SiLU)
        self.class_head = build_mlp(latent_width, _HIDDEN_WIDTH // 2, shape.classes, activation=nn.SiLU)
        self.dic_head = build_mlp(
            latent_width, _HIDDEN_WIDTH, _HIDDEN_WIDTH // 2, len(CONTACT_FRACTIONS) + 1, activation=nn.SiLU
        )
        knot_fractions = np.append(0.0, CONTACT_FRACTIONS)
        self.register_buffer("shares", torch.tensor(knot_fractions, dtype=torch.float32))
        self.register_buffer("weights", torch.tensor(np.gradient(knot_fractions)[1:], dtype=torch.float32))

    @override
    def forward(self, inputs: Tensor, reconstruct: bool = False) -> NetworkOutputs:
        latents, descriptors = self.bottleneck(self.encoder(inputs))
        probabilities = self.class_head(latents).softmax(dim=1)
        dic = self._interpolate_curves(self._predict_travels(latents))
        return NetworkOutputs(descriptors, probabilities, dic, self.decoder(latents) if reconstruct else None)

    @override
    def compute_loss(self, inputs: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
        band_noise = _BAND_NOISE_STD * torch.randn_like(inputs[:, -BAND_COUNT:])
        noisy_inputs = inputs + pad(band_noise, (inputs.shape[1] - BAND_COUNT, 0))
        latents, _ = self.bottleneck(self.encoder(noisy_inputs))
        area_between = (self._predict_travels(latents) - targets).abs() @ self.weights
        area_under = (targets[:, -1].clamp_min(self.curve_steps) - targets @ self.weights).clamp_min(1)
        return (
            _RECONSTRUCTION_LOSS_WEIGHT * smooth_l1_loss(self.decoder(latents), inputs)
            + cross_entropy(self.class_head(latents), labels, label_smoothing=0.01)
            + _DIC_LOSS_WEIGHT * (area_between / area_under).mean()
        )

    @override
    def initialize_dic_bias(self, targets: Tensor) -> None:
        increments = targets.mean(dim=0).diff(prepend=targets.new_zeros(1)).clamp_min(1e-3)
        scale = increments.mean()
        set_bias(self.dic_head[-1], torch.cat([scale.log()[None], (increments / scale).expm1().log()]))

    @override
    def freeze_bases(self, inputs: Tensor, targets: Tensor) -> None:
        self.bottleneck.freeze_basis(encode_in_batches(self.encoder, inputs))

    def _predict_travels(self, latents: Tensor) -> Tensor:
        """Return the travels in steps. The head outputs a log scale, then one increment per fraction."""
        head_outputs = self.dic_head(latents)
        return torch.cumsum(head_outputs[:, :1].clamp(-10, 10).exp() * softplus(head_outputs[:, 1:]), dim=1)

    def _interpolate_curves(self, travels: Tensor) -> Tensor:
        """Return piecewise linear curves of shape (batch, steps), with DIC 0 just before step 0."""
        knots = pad(travels, (1, 0), value=-1e-3)
        steps = torch.arange(self.curve_steps).to(travels).expand(len(travels), -1).contiguous()
        upper_indices = torch.searchsorted(knots, steps).clamp(1, len(CONTACT_FRACTIONS))
        start, end = knots.gather(1, upper_indices - 1), knots.gather(1, upper_indices)
        interpolation_weights = ((steps - start) / (end - start).clamp_min(1e-9)).clamp(0, 1)
        return torch.lerp(self.shares[upper_indices - 1], self.shares[upper_indices], interpolation_weights)
