"""Selection of each phase's cutoff probability, from histograms of predicted probabilities."""

import numpy as np
from scipy.special import softmax

from plyscope.ct.metrics.confusion import compute_mcc
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels

_BIN_COUNT = 50
_CANDIDATE_BINS = np.arange(3, _BIN_COUNT - 2)  # cutoffs of 0.06 to 0.94


def compute_probability_histogram(logits: Array, truth: Labels) -> Array:
    """Count the labelled pixels by predicted probability. Histograms of several images can be summed.

    Parameters
    ----------
    logits
        (rows, columns, phases).
    truth
        The annotation, (rows, columns), with `OUTSIDE_LABEL` where it is unlabelled.

    Returns
    -------
    Array
        (phases - 1, 2, bins): for each phase but the background, the histogram of its probability over
        the pixels of other phases, then over its own.
    """
    is_labeled = truth != OUTSIDE_LABEL
    probabilities, true_labels = softmax(logits[is_labeled], axis=-1)[:, 1:], truth[is_labeled]
    # A pixel can only take its most probable phase, so it goes to bin 0 of the others.
    is_most_probable = probabilities == probabilities.max(axis=1, keepdims=True)
    bins = np.minimum(probabilities * _BIN_COUNT, _BIN_COUNT - 1).astype(np.intp) * is_most_probable
    counts = [
        np.bincount(phase_bins + _BIN_COUNT * (true_labels == label), minlength=2 * _BIN_COUNT)
        for label, phase_bins in enumerate(bins.T, 1)
    ]
    return np.reshape(counts, (-1, 2, _BIN_COUNT))


def tune_cutoffs(histograms: Array) -> list[float]:
    """Select the cutoff with the highest MCC for each phase. Of equal ones, the nearest to 0.5 wins.

    Parameters
    ----------
    histograms
        An output of `compute_probability_histogram`; or a stack of them, one per region, to maximize
        the mean MCC over the regions.

    Returns
    -------
    list of float
        The cutoff of each phase but the background.
    """
    counts_above = histograms[..., ::-1].cumsum(axis=-1)[..., ::-1]
    true_positives, predicted_counts = counts_above[..., 1, :], counts_above.sum(-2)
    scores = compute_mcc(true_positives, predicted_counts, true_positives[..., :1], predicted_counts[..., :1])
    mean_scores = scores.reshape(-1, *scores.shape[-2:]).mean(axis=0)
    tie_breaker = -1e-9 * np.abs(_CANDIDATE_BINS - _BIN_COUNT / 2)
    best_bins = _CANDIDATE_BINS[(mean_scores[:, _CANDIDATE_BINS] + tie_breaker).argmax(axis=1)]
    return [float(cutoff) for cutoff in best_bins / _BIN_COUNT]
