"""Intensity normalization of a dataset, before training."""

from dataclasses import dataclass

from plyscope.ct.datasets.patch import Dataset, Patch
from plyscope.ct.intensity.anchors import IntensityAnchors, choose_anchors
from plyscope.ct.intensity.normalization import normalize_patches


@dataclass(frozen=True)
class PreparedDataset:
    """A dataset that is ready for training.

    Attributes
    ----------
    dataset
        The dataset, with its original intensities.
    anchors
        The definition of the normalized scale.
    train, control
        The patches of each split, normalized.
    pixel_size_um
        Their (y, x) pixel size, if they state one.
    """

    dataset: Dataset
    anchors: IntensityAnchors
    train: list[Patch]
    control: list[Patch]
    pixel_size_um: tuple[float, float] | None


def prepare_dataset(dataset: Dataset) -> PreparedDataset:
    """Choose the intensity anchors, and normalize the training and control patches.

    Parameters
    ----------
    dataset
        The dataset, which is not modified.

    Returns
    -------
    PreparedDataset
        The dataset with its normalized patches.

    Raises
    ------
    InputError
        If the annotations define no intensity scale, or the patches' pixel sizes differ.
    """
    anchors = choose_anchors(dataset.train, len(dataset.phases))
    normalized = normalize_patches(dataset.train + dataset.control, len(dataset.phases), anchors)
    train, control = normalized[: len(dataset.train)], normalized[len(dataset.train) :]
    return PreparedDataset(dataset, anchors, train, control, dataset.pixel_size_um)
