"""The interface of an inference backend."""

from collections.abc import Sequence
from typing import Protocol, Self

import torch

from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.types import Array, Labels


class InferenceBackend(Protocol):
    """A network, compiled for one kind of hardware. Threads may share an instance.

    The input is a batch of slice stacks: a float32 array of normalized intensities, with the shape
    (batch, slices, rows, columns) and any number of rows and columns. The slices of a stack are the
    network's input channels, and give one slice of output. Every present architecture takes one slice.
    """

    @classmethod
    def load(cls, network: SegmentationNetwork, device: torch.device, *, exact: bool) -> Self | None:
        """Compile a copy of a network, if this backend supports it.

        Parameters
        ----------
        network
            The trained network, which is not modified.
        device
            The compute device.
        exact
            Whether the computation must be in float32.

        Returns
        -------
        InferenceBackend or None
            None if the backend does not support this network, device or precision.
        """
        ...

    def predict_logits(self, stacks: Array) -> Array:
        """Compute the logits of a batch.

        Parameters
        ----------
        stacks
            Normalized intensities, (batch, slices, rows, columns).

        Returns
        -------
        Array
            C-contiguous float32 logits, (batch, rows, columns, phases).
        """
        ...

    def predict_labels(self, stacks: Array, cutoffs: Sequence[float]) -> Labels:
        """Label a batch, as `apply_cutoffs` would from its logits, but without having to return them.

        Parameters
        ----------
        stacks
            Normalized intensities, (batch, slices, rows, columns).
        cutoffs
            The minimum probability of each phase but the background.

        Returns
        -------
        Labels
            C-contiguous labels, (batch, rows, columns).
        """
        ...
