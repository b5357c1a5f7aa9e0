"""The forward pass of a tape model on windows."""

from dataclasses import dataclass

import numpy as np
import torch

from plyscope.tape.bundle import TapeModel
from plyscope.tape.networks import get_architecture
from plyscope.tape.preprocessing.features import compute_invariant_features
from plyscope.tape.preprocessing.windows import Windows
from plyscope.tape.types import FloatArray

_BATCH_SIZE = 256


@dataclass(frozen=True)
class WindowOutputs:
    """A model's outputs, with one row per window.

    Attributes
    ----------
    descriptors
        Shape (windows, rank).
    probabilities
        Shape (windows, classes), or None if the network has no class head.
    dic
        Shape (windows, curve steps), or None if the network has no DIC head.
    class_distances
        Shape (windows, classes): the novelty detector's scaled Mahalanobis distances.
    reconstruction
        The decoder's output, with the shape and units of the network's input before standardization. None
        if it was not requested, or the network has no decoder for its input.
    """

    descriptors: FloatArray
    probabilities: FloatArray | None
    dic: FloatArray | None
    class_distances: FloatArray
    reconstruction: FloatArray | None


def compute_window_outputs(model: TapeModel, windows: Windows, *, reconstruct: bool = False) -> WindowOutputs:
    """Run the network and the novelty detector.

    Parameters
    ----------
    model
        The trained model.
    windows
        Windows with the model's geometry.
    reconstruct
        Whether to run the decoder too.

    Returns
    -------
    WindowOutputs
        The outputs, in double precision.
    """
    manifest = model.manifest
    features = compute_invariant_features(windows.roughness)
    mean, scale = np.array(manifest.input_mean), np.array(manifest.input_scale)
    inputs = (get_architecture(manifest.architecture).select_inputs(windows, features) - mean) / scale
    device = next(model.network.parameters()).device
    with torch.inference_mode():
        batch_outputs = [
            model.network(batch.to(device), reconstruct)
            for batch in torch.from_numpy(inputs).split(_BATCH_SIZE)
        ]
        descriptors, probabilities, dic, reconstruction = (
            None if tensors[0] is None else torch.cat(tensors).cpu().numpy()
            for tensors in zip(*batch_outputs, strict=True)
        )
    assert descriptors is not None
    return WindowOutputs(
        descriptors=descriptors,
        probabilities=probabilities,
        dic=dic,
        class_distances=model.novelty_detector.compute_distances(features),
        reconstruction=None if reconstruction is None else reconstruction * scale + mean,
    )
