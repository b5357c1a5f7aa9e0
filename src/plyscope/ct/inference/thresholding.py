"""Conversion of logits to labels, with one cutoff probability per phase."""

import math
from collections.abc import Sequence

import numba
import numpy as np

from plyscope.ct.imaging.run_length import find_nonzero_indices
from plyscope.ct.types import Array, Labels


def apply_cutoffs(logits: Array, cutoffs: Sequence[float]) -> Labels:
    """Label each pixel with the most probable of the phases that reach their cutoff, else as background.

    Parameters
    ----------
    logits
        (..., phases), with the background first.
    cutoffs
        The minimum softmax probability of each phase but the background, strictly between 0 and 1.

    Returns
    -------
    Labels
        The labels, with the shape of `logits` without its last axis.

    Examples
    --------
    >>> logits = np.log(np.float32([[0.6, 0.3, 0.1], [0.8, 0.1, 0.1], [0.1, 0.3, 0.6]]))
    >>> apply_cutoffs(logits, [0.25, 0.5]).tolist()
    [1, 0, 2]
    """
    return _apply_cutoffs_flat(logits.ravel(), (0.0, *map(float, cutoffs))).reshape(logits.shape[:-1])


@numba.njit(cache=True, nogil=True)
def _apply_cutoffs_flat(logits: Array, cutoffs: tuple[float, ...]) -> Labels:
    """Label flattened logits, computing the softmax only where the logits' differences do not decide."""
    phase_count = len(cutoffs)  # a tuple's length is a compile-time constant, which allows vectorization
    pixel_count = len(logits) // phase_count
    labels, needs_softmax = np.empty(pixel_count, np.uint8), np.empty(pixel_count, np.bool_)
    # A phase whose logit minus the background's is below this cannot reach its cutoff.
    min_cutoff = min(cutoffs[1:])
    rejection_margin = np.float32(math.log(min_cutoff / (1 - min_cutoff)))
    # A phase whose logit exceeds all others by more than this always reaches its cutoff.
    max_cutoff = max(max(cutoffs), 0.5)
    acceptance_margin = np.float32(math.log((phase_count - 1) * max_cutoff / (1 - max_cutoff)))
    for pixel in range(pixel_count):
        background_logit = logits[pixel * phase_count]
        best_phase, best_logit, second_logit = 1, logits[pixel * phase_count + 1], background_logit
        for phase in range(2, phase_count):
            logit = logits[pixel * phase_count + phase]
            second_logit = max(second_logit, min(best_logit, logit))
            best_phase, best_logit = phase if logit > best_logit else best_phase, max(best_logit, logit)
        is_accepted = best_logit - second_logit > acceptance_margin
        labels[pixel] = best_phase * is_accepted
        needs_softmax[pixel] = (best_logit - background_logit >= rejection_margin) > is_accepted
    for pixel in find_nonzero_indices(needs_softmax):
        start, denominator, best_probability, label = pixel * phase_count, 0.0, 0.0, 0
        max_logit = logits[start : start + phase_count].max()
        for phase in range(phase_count):
            denominator += math.exp(logits[start + phase] - max_logit)
        for phase in range(1, phase_count):
            probability = math.exp(logits[start + phase] - max_logit) / denominator
            if probability >= cutoffs[phase] and probability > best_probability:
                best_probability, label = probability, phase
        labels[pixel] = label
    return labels
