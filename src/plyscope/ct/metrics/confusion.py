"""Per-phase scores of a segmentation against its annotation."""

from collections.abc import Sequence

import numpy as np

from plyscope.core.schema import Record
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels


class PhaseScore(Record):
    """One phase's scores against all other phases, and its predicted and true percentage of the pixels.

    A score is None where it is undefined, such as the recall of a phase that is absent.
    """

    precision: float | None
    recall: float | None
    dice: float | None
    mcc: float | None
    fraction_percent: float
    true_fraction_percent: float


def compute_confusion_matrix(truth: Labels, predicted: Labels, phase_count: int) -> Array:
    """Count the labelled pixels by true and predicted phase.

    Parameters
    ----------
    truth
        The annotation, with `OUTSIDE_LABEL` where it is unlabelled.
    predicted
        The predicted labels, with the same shape.
    phase_count
        The number of phases, including the background.

    Returns
    -------
    Array
        (true phases, predicted phases).

    Examples
    --------
    >>> compute_confusion_matrix(np.uint8([0, 0, 1, 255]), np.uint8([0, 1, 1, 1]), 2).tolist()
    [[1, 1], [0, 1]]
    """
    is_labeled = truth != OUTSIDE_LABEL
    flat_indices = truth[is_labeled].astype(np.intp) * phase_count + predicted[is_labeled]
    return np.bincount(flat_indices, minlength=phase_count**2).reshape(phase_count, phase_count)


def compute_mcc(true_positives: Array, predicted_count: Array, true_count: Array, total: Array) -> Array:
    """Compute the Matthews correlation coefficient from counts. The arguments broadcast.

    Parameters
    ----------
    true_positives
        The pixels that are both predicted and annotated as the phase.
    predicted_count, true_count
        The pixels that are predicted as the phase, and those that are annotated as it.
    total
        All labelled pixels.

    Returns
    -------
    Array
        The coefficient, from -1 to 1; 0 where it is undefined.

    Examples
    --------
    >>> float(compute_mcc(3, 4, 4, 8))
    0.5
    """
    true_positives, predicted_count, true_count, total = (
        np.asarray(count, float) for count in (true_positives, predicted_count, true_count, total)
    )
    denominator = np.sqrt(predicted_count * true_count * (total - predicted_count) * (total - true_count))
    return np.asarray((true_positives * total - predicted_count * true_count) / np.maximum(denominator, 1))


def compute_phase_scores(confusion_matrix: Array, phase_names: Sequence[str]) -> dict[str, PhaseScore]:
    """Score each phase but the background.

    Parameters
    ----------
    confusion_matrix
        The output of `compute_confusion_matrix`, or a sum of several.
    phase_names
        In label order, starting with the background.

    Returns
    -------
    dict
        The scores, by phase name.
    """
    scores, total = {}, confusion_matrix.sum()
    for label, name in enumerate(phase_names[1:], 1):
        true_positives = confusion_matrix[label, label]
        predicted_count, true_count = confusion_matrix[:, label].sum(), confusion_matrix[label].sum()
        mcc = float(compute_mcc(true_positives, predicted_count, true_count, total))
        scores[name] = PhaseScore(
            precision=true_positives / predicted_count if predicted_count else None,
            recall=true_positives / true_count if true_count else None,
            dice=2 * true_positives / (predicted_count + true_count)
            if predicted_count + true_count
            else None,
            mcc=mcc if 0 < true_count < total else None,
            fraction_percent=100 * predicted_count / total,
            true_fraction_percent=100 * true_count / total,
        )
    return scores
