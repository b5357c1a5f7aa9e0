"""The paper's extended RRAE: M1 predicts coefficients β in the basis of M2, an RRAE of DIC curves."""

from typing import override

import torch
from torch import Tensor, nn

from plyscope.tape.networks.base import NetworkShape
from plyscope.tape.networks.layers import (
    Decoder,
    build_encoder,
    build_head,
    compute_mean_logits,
    encode_in_batches,
)
from plyscope.tape.networks.losses import compute_relative_error
from plyscope.tape.networks.rrae import RraeClassifier
from plyscope.tape.networks.svd import RankReduction, compute_leading_basis

_CURVE_RANK = 3


class ExtendedRrae(RraeClassifier):
    """An RRAE of profiles (M1), coupled to an RRAE of DIC curves (M2).

    The signs and order of singular vectors change between batches, which would make the target of β
    unstable. β therefore refers to the buffer `frame`: the basis V of M2, rotated within its span to be
    closest to the previous step's.

    Parameters
    ----------
    shape
        The network's dimensions.
    """

    class_loss_weight = 2.0
    frame: Tensor

    def __init__(self, shape: NetworkShape) -> None:
        super().__init__(shape, head_layer_count=6)
        self.beta_head = build_head(self.widths.latent, 6, _CURVE_RANK)
        self.curve_encoder = build_encoder(shape.steps, self.widths)
        self.curve_bottleneck = RankReduction(self.widths.latent, _CURVE_RANK)
        self.curve_decoder = Decoder(shape.steps, self.widths)
        self.curve_bias = nn.Parameter(torch.zeros(shape.steps))
        self.register_buffer("frame", torch.eye(self.widths.latent, _CURVE_RANK))

    @override
    def initialize_dic_bias(self, targets: Tensor) -> None:
        self.curve_bias.data.copy_(compute_mean_logits(targets))

    @override
    def freeze_bases(self, inputs: Tensor, targets: Tensor) -> None:
        super().freeze_bases(inputs, targets)
        self.curve_bottleneck.freeze_basis(encode_in_batches(self.curve_encoder, targets))
        self._align_frame(self.curve_bottleneck.basis)

    @override
    def _predict_dic(self, latents: Tensor) -> Tensor:
        return self._decode_curves(self.beta_head(latents) @ self.frame.T)

    @override
    def _compute_dic_loss(self, latents: Tensor, curves: Tensor) -> Tensor:
        curve_latents, _ = self.curve_bottleneck(self.curve_encoder(curves))
        if self.training and not self.curve_bottleneck.is_frozen:
            self._align_frame(compute_leading_basis(curve_latents, _CURVE_RANK))
        reconstruction_loss = compute_relative_error(self._decode_curves(curve_latents), curves)
        return reconstruction_loss + 2 * compute_relative_error(self._predict_dic(latents), curves)

    def _decode_curves(self, curve_latents: Tensor) -> Tensor:
        return torch.sigmoid(self.curve_decoder(curve_latents) + self.curve_bias)

    def _align_frame(self, basis: Tensor) -> None:
        """Set `frame` to the rotation of `basis` that is closest to it (orthogonal Procrustes problem)."""
        left_vectors, _, right_vectors = torch.linalg.svd(basis.T @ self.frame)
        self.frame = basis @ left_vectors @ right_vectors
