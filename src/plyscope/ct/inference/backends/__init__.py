"""The registry of inference backends."""

import torch

from plyscope.ct.inference.backends.base import InferenceBackend
from plyscope.ct.inference.backends.eager import EagerBackend
from plyscope.ct.inference.backends.onednn_int8 import OneDnnInt8Backend
from plyscope.ct.networks.base import SegmentationNetwork

# In order of preference. The last one supports every network, device and precision.
BACKENDS: dict[str, type[InferenceBackend]] = {"onednn_int8": OneDnnInt8Backend, "eager": EagerBackend}


def load_backend(
    network: SegmentationNetwork, device: torch.device, *, exact: bool = False
) -> tuple[str, InferenceBackend]:
    """Load a network into the first backend in `BACKENDS` that supports it.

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
    name
        The backend's key in `BACKENDS`.
    backend
        The loaded backend.
    """
    for name, backend_class in BACKENDS.items():
        if (backend := backend_class.load(network, device, exact=exact)) is not None:
            return name, backend
    raise RuntimeError(f"no backend supports {type(network).__name__} on {device} with exact={exact}")
