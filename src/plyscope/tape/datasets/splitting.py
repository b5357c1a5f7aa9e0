"""Splits of a dataset into a training set and a test set."""

import numpy as np

from plyscope.tape.config import SplitStrategy
from plyscope.tape.datasets.dataset import TapeDataset
from plyscope.tape.types import IntArray

_RANDOM_TEST_FRACTION = 100 / 1011  # as in the paper
_SPECIMEN_TEST_FRACTION = 0.2
_BLOCK_GAP_FRACTION = 0.1


def compute_split_indices(dataset: TapeDataset, split: SplitStrategy, seed: int) -> tuple[IntArray, IntArray]:
    """Choose the training and test windows. Every class keeps training windows under either strategy.

    Parameters
    ----------
    dataset
        The dataset.
    split
        ``"random"`` is the paper's split, and holds out 10% of the windows, stratified by class.
        ``"specimen"`` holds out 20% of each class's specimens. Of a class with one specimen, it holds out
        the last 20% of the windows, and leaves the 10% before them unused.
    seed
        The seed of the choice.

    Returns
    -------
    training_indices, test_indices
        Disjoint window indices, in ascending order.
    """
    rng = np.random.default_rng(seed)
    is_test, is_unused = np.zeros((2, len(dataset)), bool)
    if split == "random":
        shuffled_within_class = np.lexsort([rng.random(len(dataset)), dataset.labels])
        test_count = _round_count(_RANDOM_TEST_FRACTION, len(dataset))
        positions = ((np.arange(test_count) + 0.5) * len(dataset) / test_count).astype(int)
        is_test[shuffled_within_class[positions]] = True
    else:
        for label in np.unique(dataset.labels):
            indices = np.flatnonzero(dataset.labels == label)
            specimens = np.unique(dataset.specimen_indices[indices])
            if len(specimens) > 1:
                test_count = _round_count(_SPECIMEN_TEST_FRACTION, len(specimens))
                is_test |= np.isin(dataset.specimen_indices, rng.permutation(specimens)[:test_count])
            else:
                test_count = _round_count(_SPECIMEN_TEST_FRACTION, len(indices))
                gap_count = _round_count(_BLOCK_GAP_FRACTION, len(indices))
                is_test[indices[-test_count:]] = True
                is_unused[indices[-test_count - gap_count :]] = True
    return np.flatnonzero(~is_test & ~is_unused), np.flatnonzero(is_test)


def split_dataset(dataset: TapeDataset, split: SplitStrategy, seed: int) -> tuple[TapeDataset, TapeDataset]:
    """Split a dataset at the indices from `compute_split_indices`.

    Parameters
    ----------
    dataset, split, seed
        As in `compute_split_indices`.

    Returns
    -------
    training_set, test_set
        The two subsets.
    """
    training_indices, test_indices = compute_split_indices(dataset, split, seed)
    return dataset.select_subset(training_indices), dataset.select_subset(test_indices)


def _round_count(fraction: float, total: int) -> int:
    """Return `fraction` of `total`, rounded, and at least 1."""
    return max(1, round(fraction * total))
