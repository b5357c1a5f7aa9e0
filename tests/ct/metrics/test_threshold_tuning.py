import numpy as np
import pytest
from sklearn.metrics import f1_score, matthews_corrcoef

from plyscope.ct.inference.thresholding import apply_cutoffs
from plyscope.ct.metrics.confusion import compute_confusion_matrix, compute_phase_scores
from plyscope.ct.metrics.threshold_tuning import compute_probability_histogram, tune_cutoffs
from plyscope.ct.types import OUTSIDE_LABEL


def test_tuned_cutoff_and_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.choice(np.array([0, 1, OUTSIDE_LABEL], "u1"), (60, 60), p=[0.8, 0.1, 0.1])
    logits = np.stack([np.zeros(truth.shape), rng.normal(2.0 * (truth == 1) - 2)], -1).astype(np.float32)
    is_labeled = truth != OUTSIDE_LABEL
    expected_mcc = max(
        matthews_corrcoef(truth[is_labeled], apply_cutoffs(logits, [cutoff])[is_labeled])
        for cutoff in np.arange(3, 48) / 50
    )

    predicted = apply_cutoffs(logits, tune_cutoffs(compute_probability_histogram(logits, truth)))
    scores = compute_phase_scores(compute_confusion_matrix(truth, predicted, 2), ["background", "void"])

    assert scores["void"].mcc == pytest.approx(expected_mcc)
    assert scores["void"].dice == pytest.approx(f1_score(truth[is_labeled], predicted[is_labeled]))
