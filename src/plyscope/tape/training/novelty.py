"""Fitting and calibration of the novelty detector."""

import numpy as np

from plyscope.core.errors import InputError
from plyscope.tape.datasets.dataset import TapeDataset
from plyscope.tape.networks.novelty import NoveltyDetector
from plyscope.tape.preprocessing.features import TEXTURE_FEATURE_INDICES, compute_invariant_features
from plyscope.tape.training.augmentation import recombine_profiles
from plyscope.tape.types import FloatArray, IntArray

_FOLD_COUNT = 5
_PROFILES_PER_CLASS = 300
_CHUNK_COUNT = 3
_CLASS_COVARIANCE_WEIGHT = 0.5
_OFF_DIAGONAL_SHRINKAGE = 0.1
_RIDGE = 1e-4


def fit_novelty_detector(
    roughness: FloatArray, labels: IntArray, rng: np.random.Generator
) -> NoveltyDetector:
    """Fit one Gaussian per class to the texture features of recombined profiles.

    Parameters
    ----------
    roughness
        The micro-roughness of the training windows, of shape (windows, points), in µm.
    labels
        Their class indices, of shape (windows,).
    rng
        The random generator of the augmentation.

    Returns
    -------
    NoveltyDetector
        An uncalibrated detector, with one class per unique label in ascending order.
    """
    unique_labels = np.unique(labels)
    chunk_size = len(unique_labels) * _PROFILES_PER_CLASS // _CHUNK_COUNT
    chunks = [recombine_profiles(roughness, labels, chunk_size, rng) for _ in range(_CHUNK_COUNT)]
    features = np.concatenate(
        [compute_invariant_features(heights)[:, TEXTURE_FEATURE_INDICES] for heights, _ in chunks]
    )
    feature_labels = np.concatenate([chunk_labels for _, chunk_labels in chunks])
    class_features = [features[feature_labels == label] for label in unique_labels]
    means = np.array([values.mean(axis=0) for values in class_features])
    covariances = _regularize_covariances(
        np.array([np.cov(values, rowvar=False) for values in class_features])
    )
    return NoveltyDetector(means, np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1).copy())


def _regularize_covariances(covariances: FloatArray) -> FloatArray:
    """Shrink each class's covariance toward the mean of all classes, and then toward its own diagonal.

    A few specimens are too few to estimate a covariance. `sklearn.covariance` offers neither target: it
    shrinks toward a multiple of the identity, which would distort features of unequal variance.
    """
    identity = np.eye(covariances.shape[-1])
    blended = _CLASS_COVARIANCE_WEIGHT * covariances + (1 - _CLASS_COVARIANCE_WEIGHT) * covariances.mean(
        axis=0
    )
    return np.asarray(blended * (1 - _OFF_DIAGONAL_SHRINKAGE * (1 - identity)) + _RIDGE * identity)


def calibrate_novelty_detector(dataset: TapeDataset, false_alarm_rate: float, seed: int) -> NoveltyDetector:
    """Fit a detector, and scale its distances by cross-validation so that its threshold is 1.

    The folds consist of whole specimens, or of contiguous blocks if a class has only one specimen.

    Parameters
    ----------
    dataset
        The training set.
    false_alarm_rate
        The fraction of held-out windows whose distance to their true class may exceed 1.
    seed
        The seed of the augmentation.

    Returns
    -------
    NoveltyDetector
        The calibrated detector, fitted to all of `dataset`.

    Raises
    ------
    InputError
        If a class has only one window.
    """
    rng, roughness, labels = np.random.default_rng(seed), dataset.windows.roughness, dataset.labels
    fold_indices = _assign_folds(dataset)
    features, held_out_distances = compute_invariant_features(roughness), np.empty(len(dataset))
    for fold_index in np.unique(fold_indices):
        is_held_out = fold_indices == fold_index
        detector = fit_novelty_detector(roughness[~is_held_out], labels[~is_held_out], rng)
        distances = detector.compute_distances(features[is_held_out])
        held_out_distances[is_held_out] = distances[np.arange(len(distances)), labels[is_held_out]]
    detector = fit_novelty_detector(roughness, labels, rng)
    threshold = max(float(np.quantile(held_out_distances, 1 - false_alarm_rate, method="higher")), 1.0)
    return NoveltyDetector(detector.means, detector.whitening_matrices / threshold)


def _assign_folds(dataset: TapeDataset) -> IntArray:
    fold_indices = np.empty(len(dataset), np.int64)
    for label in np.unique(dataset.labels):
        is_in_class = dataset.labels == label
        window_count = is_in_class.sum()
        if window_count < 2:
            cause = f"class {dataset.classes[label]!r} has 1 training window after the split (minimum 2)"
            raise InputError(cause, hint="Add specimens to it")
        specimens, specimen_ranks = np.unique(dataset.specimen_indices[is_in_class], return_inverse=True)
        if len(specimens) > 1:
            fold_indices[is_in_class] = specimen_ranks % _FOLD_COUNT
        else:
            fold_indices[is_in_class] = np.arange(window_count) * _FOLD_COUNT // window_count
    return fold_indices
