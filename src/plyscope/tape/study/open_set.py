"""Open-set evaluation: the detection rate for tapes that belong to no known class."""

import numpy as np

from plyscope.tape.datasets.dataset import TapeDataset
from plyscope.tape.datasets.splitting import compute_split_indices
from plyscope.tape.preprocessing.features import compute_invariant_features
from plyscope.tape.training.novelty import fit_novelty_detector

FALSE_ALARM_RATE = 0.05


def compute_detection_rates(dataset: TapeDataset, seed: int) -> dict[str, float]:
    """Evaluate the novelty detector by leave-one-class-out validation.

    The threshold is the distance that `FALSE_ALARM_RATE` of the other classes' held-out windows exceed. The
    distance is that to the nearest class. A model uses the distance to its most probable class, which is
    never smaller.

    Parameters
    ----------
    dataset
        The whole dataset.
    seed
        The seed of the specimen split and of the augmentation.

    Returns
    -------
    dict
        Per excluded class, the fraction of its windows above the threshold. Empty if there is one class.
    """
    if len(dataset.classes) < 2:
        return {}
    training_indices, test_indices = compute_split_indices(dataset, "specimen", seed)
    roughness, rng = dataset.windows.roughness, np.random.default_rng(seed)
    features = compute_invariant_features(roughness)
    detection_rates = {}
    for label, name in enumerate(dataset.classes):
        is_excluded = dataset.labels == label
        indices = training_indices[~is_excluded[training_indices]]
        detector = fit_novelty_detector(roughness[indices], dataset.labels[indices], rng)
        distances = detector.compute_distances(features).min(axis=1)
        threshold = np.quantile(distances[test_indices[~is_excluded[test_indices]]], 1 - FALSE_ALARM_RATE)
        detection_rates[name] = float(np.mean(distances[is_excluded] > threshold))
    return detection_rates
