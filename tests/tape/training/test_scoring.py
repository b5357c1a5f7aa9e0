import pytest

from plyscope.tape.training.scoring import Scores, score_predictions


def test_score_predictions_of_exact_curves_and_one_wrong_label(two_class_dataset):
    predicted_labels = two_class_dataset.labels.copy()
    predicted_labels[0] = 1
    scores = score_predictions(two_class_dataset, predicted_labels, two_class_dataset.windows.curves)
    assert scores.accuracy == pytest.approx(1 - 1 / len(two_class_dataset))
    assert (scores.confusion[0][1], scores.confusion[1][0]) == (1, 0)
    assert (scores.delta_dic_sum, scores.delta_dic_outliers, scores.non_monotonic_fraction) == (0, 0, 0)


def test_to_metrics_has_only_scalars_under_their_stored_keys():
    scores = Scores(window_count=4, unknown_fraction=0.25, non_monotonic_fraction=0.5, deltas=[1.0])
    assert scores.to_metrics() == {"windows": 4, "unknown_share": 0.25, "falling_share": 0.5}
