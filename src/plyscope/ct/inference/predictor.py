"""Tiled prediction on the fastest backend that this machine has for a network."""

import threading
from collections.abc import Sequence
from functools import partial

from plyscope.core.ml.device import select_device
from plyscope.ct.imaging.tiling import Tiling, apply_tiled
from plyscope.ct.inference.backends import load_backend
from plyscope.ct.inference.backends.base import InferenceBackend
from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.types import Array, Labels


def choose_tiling(network: SegmentationNetwork, training_size_px: int) -> Tiling:
    """Choose the tiles in which a network processes large images.

    Parameters
    ----------
    network
        The network.
    training_size_px
        The side length of the images that it was trained on.

    Returns
    -------
    Tiling
        Large, seamless tiles if the receptive field is bounded; else tiles of the training size, of
        which only the central half is used.
    """
    if network.receptive_field_radius is None:
        size, margin = training_size_px // 2, training_size_px // 4
    else:
        size, margin = network.max_tile_size, network.receptive_field_radius
    return Tiling(size=size, margin=margin, size_divisor=network.size_divisor)


class Predictor:
    """Predicts labels and logits from normalized images of any size. Threads may share an instance.

    The backend loads on first use, so that a process that only validates a bundle, such as the service's
    main process, does not pay the time and memory of the compiled kernels.

    Parameters
    ----------
    network
        The trained network. The backend copies it, so it must not change before the first use.
    tiling
        The tiles for large images.
    exact
        Whether to compute in float32, instead of the fastest precision.
    """

    def __init__(self, network: SegmentationNetwork, tiling: Tiling, *, exact: bool = False) -> None:
        self.tiling = tiling
        self._load_backend = partial(load_backend, network, select_device(), exact=exact)
        self._named_backend: tuple[str, InferenceBackend] | None = None
        self._lock = threading.Lock()

    @property
    def backend_name(self) -> str:
        """The key in `BACKENDS` of the backend in use."""
        return self._get_named_backend()[0]

    def _get_named_backend(self) -> tuple[str, InferenceBackend]:
        with self._lock:
            if self._named_backend is None:
                self._named_backend = self._load_backend()
                del self._load_backend  # releases the original weights
            return self._named_backend

    def predict_logits(self, image: Array) -> Array:
        """Compute the logits of one slice.

        Parameters
        ----------
        image
            Normalized float32 intensities: (rows, columns), or a stack of (slices, rows, columns).

        Returns
        -------
        Array
            Float32 logits, (rows, columns, phases).
        """
        _, backend = self._get_named_backend()
        logits: Array = apply_tiled(backend.predict_logits, _to_batch(image), self.tiling)[0]
        return logits

    def predict_labels(self, image: Array, cutoffs: Sequence[float]) -> Labels:
        """Label one slice.

        Parameters
        ----------
        image
            Normalized float32 intensities: (rows, columns), or a stack of (slices, rows, columns).
        cutoffs
            The minimum probability of each phase but the background.

        Returns
        -------
        Labels
            The labels, (rows, columns).
        """
        labels: Labels = self.predict_batch_labels(_to_batch(image), cutoffs)[0]
        return labels

    def predict_batch_labels(self, stacks: Array, cutoffs: Sequence[float]) -> Labels:
        """Label a batch of slices, with one backend call per tile.

        Parameters
        ----------
        stacks
            Normalized float32 intensities, (batch, slices, rows, columns).
        cutoffs
            The minimum probability of each phase but the background.

        Returns
        -------
        Labels
            The labels, (batch, rows, columns).
        """
        _, backend = self._get_named_backend()
        return apply_tiled(lambda tiles: backend.predict_labels(tiles, cutoffs), stacks, self.tiling)


def _to_batch(image: Array) -> Array:
    """Return a view of an image, or of a stack, with the shape (1, slices, rows, columns)."""
    return image.reshape(1, -1, *image.shape[-2:])
