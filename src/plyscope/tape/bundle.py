"""A trained tape model, and its storage as a bundle."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import torch

from plyscope.core.errors import InputError
from plyscope.core.ml.bundle import Manifest, load_bundle, save_bundle
from plyscope.core.ml.device import select_device
from plyscope.tape.networks import get_architecture
from plyscope.tape.networks.base import NetworkShape, TapeNetwork
from plyscope.tape.networks.novelty import NoveltyDetector
from plyscope.tape.preprocessing.windows import WindowGeometry

_NETWORK_PREFIX = "network."
_NOVELTY_MEANS_KEY = "novelty.means"
_NOVELTY_WHITENING_KEY = "novelty.whiteners"


class TapeManifest(Manifest, WindowGeometry):
    """The manifest of a tape bundle. Its `scores` are measured on the data that `settings["split"]` held out.

    Attributes
    ----------
    classes
        The class names, in the order of the network's outputs.
    shape
        The network's dimensions.
    input_mean, input_scale
        The network's input is ``(x - input_mean) / input_scale``. Each has one value per feature, or a
        single value for a network that takes heights.
    training_windows
        The number of training windows per class.
    held_out
        The files that contain held-out windows, relative to the dataset directory.
    """

    kind: Literal["tape"] = "tape"
    classes: list[str]
    shape: NetworkShape
    input_mean: list[float]
    input_scale: list[float]
    training_windows: dict[str, int]
    held_out: list[str]


@dataclass(frozen=True)
class TapeModel:
    """A network that is prepared for inference, with its manifest and its novelty detector."""

    manifest: TapeManifest
    network: TapeNetwork
    novelty_detector: NoveltyDetector

    def save(self, output_directory: Path) -> Self:
        """Write the model as a new bundle, with the network's weights in single precision.

        Parameters
        ----------
        output_directory
            The output path: absent, or an empty directory.

        Returns
        -------
        TapeModel
            The model, with the bundle's hash in its manifest.
        """
        weights = copy.deepcopy(self.network).float().state_dict(prefix=_NETWORK_PREFIX)
        weights[_NOVELTY_MEANS_KEY] = torch.from_numpy(self.novelty_detector.means)
        weights[_NOVELTY_WHITENING_KEY] = torch.from_numpy(self.novelty_detector.whitening_matrices)
        return replace(self, manifest=save_bundle(output_directory, self.manifest, weights))


def prepare_for_inference(network: TapeNetwork) -> TapeNetwork:
    """Move a network to the selected device, in eval mode, without gradients and in double precision.

    In single precision, the batch size would affect the sixth digit of the outputs.

    Parameters
    ----------
    network
        The network, which is modified in place.

    Returns
    -------
    TapeNetwork
        The same network.
    """
    return network.to(select_device(), torch.float64).eval().requires_grad_(False)


def load_model(path: Path | str) -> TapeModel:
    """Load a tape model from its bundle.

    Parameters
    ----------
    path
        The directory that `train` wrote.

    Returns
    -------
    TapeModel
        The model, ready for `predict`.

    Raises
    ------
    InputError
        If `path` is not an intact tape bundle, or its weights do not match its architecture.
    """
    manifest, weights = load_bundle(Path(path), TapeManifest)
    network = get_architecture(manifest.architecture).build_network(manifest.shape)

    # An explicit comparison, since the RuntimeError of load_state_dict looks like an internal error.
    expected_shapes = {key: value.shape for key, value in network.state_dict(prefix=_NETWORK_PREFIX).items()}
    stored_shapes = {key: value.shape for key, value in weights.items() if key.startswith(_NETWORK_PREFIX)}
    invalid_keys = {key for key, _ in expected_shapes.items() ^ stored_shapes.items()}
    invalid_keys |= {_NOVELTY_MEANS_KEY, _NOVELTY_WHITENING_KEY} - weights.keys()
    if invalid_keys:
        cause = f"the tensor {min(invalid_keys)!r} does not match the architecture {manifest.architecture!r}"
        raise InputError(cause, path, "Retrain the model")

    network.load_state_dict({key.removeprefix(_NETWORK_PREFIX): weights[key] for key in expected_shapes})
    detector = NoveltyDetector(weights[_NOVELTY_MEANS_KEY].numpy(), weights[_NOVELTY_WHITENING_KEY].numpy())
    return TapeModel(manifest, prepare_for_inference(network), detector)
