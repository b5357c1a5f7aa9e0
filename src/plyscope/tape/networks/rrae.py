"""The rank reduction autoencoder (RRAE) of arXiv 2603.20418, with its classifier and classical variants."""

from typing import override

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from plyscope.tape.networks.base import NetworkOutputs, NetworkShape, TapeNetwork
from plyscope.tape.networks.layers import (
    LAYER_WIDTHS,
    Decoder,
    build_encoder,
    build_head,
    compute_mean_logits,
    encode_in_batches,
    set_bias,
)
from plyscope.tape.networks.losses import compute_relative_error
from plyscope.tape.networks.svd import LinearBottleneck, RankReduction

type BottleneckType = type[RankReduction] | type[LinearBottleneck]


class RraeClassifier(TapeNetwork):
    """An encoder, a bottleneck, a decoder, and a class head that regresses one-hot targets.

    Parameters
    ----------
    shape
        The network's dimensions.
    bottleneck_type
        The class of the bottleneck.
    head_layer_count
        The number of linear layers in the class head.
    """

    class_loss_weight = 1.0

    def __init__(
        self, shape: NetworkShape, bottleneck_type: BottleneckType = RankReduction, head_layer_count: int = 5
    ) -> None:
        super().__init__()
        self.shape, self.widths = shape, LAYER_WIDTHS[shape.size]
        self.encoder = build_encoder(shape.inputs, self.widths)
        self.bottleneck = bottleneck_type(self.widths.latent, shape.rank)
        self.decoder = Decoder(shape.inputs, self.widths)
        self.class_head = build_head(self.widths.latent, head_layer_count, shape.classes)

    @override
    def forward(self, inputs: Tensor, reconstruct: bool = False) -> NetworkOutputs:
        latents, descriptors = self.bottleneck(self.encoder(inputs))
        scores = self.class_head(latents)
        # The scores estimate one-hot vectors, not logits, so they are clipped at 0 and normalized.
        clipped_scores = (scores - scores.amax(dim=1, keepdim=True).clamp_max(0)).clamp_min(0) + 1e-9
        probabilities = clipped_scores / clipped_scores.sum(dim=1, keepdim=True)
        dic = self._predict_dic(latents)
        return NetworkOutputs(descriptors, probabilities, dic, self.decoder(latents) if reconstruct else None)

    @override
    def compute_loss(self, inputs: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
        latents, _ = self.bottleneck(self.encoder(inputs))
        one_hot_labels = one_hot(labels, self.shape.classes).to(inputs.dtype)
        return (
            compute_relative_error(self.decoder(latents), inputs)
            + self.class_loss_weight * compute_relative_error(self.class_head(latents), one_hot_labels)
            + self._compute_dic_loss(latents, targets)
        )

    @override
    def freeze_bases(self, inputs: Tensor, targets: Tensor) -> None:
        self.bottleneck.freeze_basis(encode_in_batches(self.encoder, inputs))

    def _predict_dic(self, latents: Tensor) -> Tensor | None:
        """Return curves of shape (batch, steps) in subclasses that have a DIC head."""
        return None

    def _compute_dic_loss(self, latents: Tensor, curves: Tensor) -> Tensor | float:
        predicted = self._predict_dic(latents)
        return 0.0 if predicted is None else compute_relative_error(predicted, curves)


class Rrae(RraeClassifier):
    """The classifier with a second head, which predicts the DIC curve.

    Parameters
    ----------
    shape
        The network's dimensions.
    bottleneck_type
        The class of the bottleneck.
    """

    def __init__(self, shape: NetworkShape, bottleneck_type: BottleneckType = RankReduction) -> None:
        super().__init__(shape, bottleneck_type, head_layer_count=6)
        self.dic_head = build_head(self.widths.latent, 6, shape.steps)

    @override
    def initialize_dic_bias(self, targets: Tensor) -> None:
        set_bias(self.dic_head[-1], compute_mean_logits(targets))

    @override
    def _predict_dic(self, latents: Tensor) -> Tensor:
        return torch.sigmoid(self.dic_head(latents))


def build_classical_autoencoder(shape: NetworkShape) -> Rrae:
    """Build the RRAE with a linear bottleneck instead of the SVD.

    Parameters
    ----------
    shape
        The network's dimensions.

    Returns
    -------
    Rrae
        The untrained network.
    """
    return Rrae(shape, LinearBottleneck)
