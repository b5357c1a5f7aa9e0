"""The interface of all tape networks. Module and buffer attributes name the tensors in a bundle."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn

from plyscope.core.schema import Record
from plyscope.tape.config import NetworkSize


class NetworkShape(Record):
    """The dimensions of a network, as stored in its manifest.

    Attributes
    ----------
    inputs
        The number of input values per window.
    classes
        The number of classes.
    steps
        The number of values in a DIC curve.
    rank
        The number of descriptors.
    size
        The layer widths of the paper's networks.
    """

    inputs: int
    classes: int
    steps: int
    rank: int
    size: NetworkSize


class NetworkOutputs(NamedTuple):
    """The outputs for one batch. Those that the architecture lacks are None.

    Attributes
    ----------
    descriptors
        Shape (batch, rank).
    probabilities
        Shape (batch, classes).
    dic
        Shape (batch, steps), from 0 to 1.
    reconstruction
        Shape (batch, inputs), standardized. None unless requested.
    """

    descriptors: Tensor
    probabilities: Tensor | None
    dic: Tensor | None
    reconstruction: Tensor | None


class TapeNetwork(nn.Module, ABC):
    """A network that maps a window to descriptors, and to class probabilities or a DIC curve or both."""

    @abstractmethod
    def forward(self, inputs: Tensor, reconstruct: bool = False) -> NetworkOutputs:
        """Compute the outputs of one batch.

        Parameters
        ----------
        inputs
            Shape (batch, inputs), standardized.
        reconstruct
            Whether to run the decoder of the inputs.

        Returns
        -------
        NetworkOutputs
            One row per input.
        """

    @abstractmethod
    def compute_loss(self, inputs: Tensor, labels: Tensor, targets: Tensor) -> Tensor:
        """Compute the training loss of one batch.

        Parameters
        ----------
        inputs
            Shape (batch, inputs), standardized.
        labels
            Class indices, of shape (batch,).
        targets
            Simulated DIC curves, of shape (batch, steps), unless the subclass documents otherwise.

        Returns
        -------
        Tensor
            A scalar.
        """

    def initialize_dic_bias(self, targets: Tensor) -> None:
        """Set the bias of the DIC head, so that the untrained network predicts the mean target.

        Parameters
        ----------
        targets
            The targets of the whole training set, as in `compute_loss`.
        """

    def freeze_bases(self, inputs: Tensor, targets: Tensor) -> None:
        """Compute each SVD basis from the whole training set, so that no output depends on its batch.

        Parameters
        ----------
        inputs, targets
            The whole training set, as in `compute_loss`.
        """
