"""The tape networks, and their registry by architecture name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from plyscope.core.errors import make_unknown_name_error
from plyscope.tape.networks.base import NetworkShape, TapeNetwork
from plyscope.tape.networks.encoder_decoder import EncoderDecoder
from plyscope.tape.networks.extended_rrae import ExtendedRrae
from plyscope.tape.networks.invariant_rrae import InvariantRrae
from plyscope.tape.networks.rrae import Rrae, RraeClassifier, build_classical_autoencoder
from plyscope.tape.preprocessing.windows import Windows
from plyscope.tape.types import FloatArray

type InputRepresentation = Literal["leveled", "roughness", "invariant"]


@dataclass(frozen=True)
class Architecture:
    """An entry of the registry.

    Attributes
    ----------
    build_network
        Creates an untrained network.
    summary
        The description that ``plyscope tape models`` prints.
    input_representation
        The network's input: the leveled heights, the micro-roughness, or its invariant features.
    rank, steps, batch_size
        The default number of descriptors, of training steps, and of windows per step.
    """

    build_network: Callable[[NetworkShape], TapeNetwork]
    summary: str
    input_representation: InputRepresentation = "roughness"
    rank: int = 5
    steps: int = 3000
    batch_size: int = 64

    def select_inputs(self, windows: Windows, invariant_features: FloatArray) -> FloatArray:
        """Select the representation that the network takes.

        Parameters
        ----------
        windows
            The windows.
        invariant_features
            Their features, of shape (windows, features).

        Returns
        -------
        ndarray
            Shape (windows, input size), not standardized.
        """
        inputs = {"leveled": windows.leveled, "roughness": windows.roughness, "invariant": invariant_features}
        return inputs[self.input_representation]


ARCHITECTURES = {
    "rrae-invariant": Architecture(
        InvariantRrae, "the production model", "invariant", steps=8000, batch_size=128
    ),
    "rrae": Architecture(Rrae, "the paper's RRAE, with class and DIC heads"),
    "rrae-extended": Architecture(ExtendedRrae, "the paper's RRAE coupled to an RRAE of DIC curves"),
    "rrae-classifier": Architecture(RraeClassifier, "class only, from micro-roughness", rank=4),
    "rrae-classifier-whole": Architecture(
        RraeClassifier, "class only, from unfiltered profiles", "leveled", rank=1
    ),
    "autoencoder": Architecture(
        build_classical_autoencoder, "the RRAE with linear layers instead of the SVD"
    ),
    "encoder-decoder": Architecture(EncoderDecoder, "DIC only, with few parameters", rank=6),
}


def get_architecture(name: str) -> Architecture:
    """Look up an architecture.

    Parameters
    ----------
    name
        A key of `ARCHITECTURES`.

    Returns
    -------
    Architecture
        The registry's entry.

    Raises
    ------
    InputError
        If `name` is unknown. The hint lists the valid names.
    """
    if name not in ARCHITECTURES:
        raise make_unknown_name_error("architecture", name, ARCHITECTURES)
    return ARCHITECTURES[name]
