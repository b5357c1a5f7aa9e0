"""Baselines for the networks: standard classifiers on ISO 4287 parameters, and each class's mean curve."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from plyscope.tape.datasets.dataset import TapeDataset
from plyscope.tape.metrology.iso4287 import compute_r_parameters
from plyscope.tape.simulation.dic_curves import compute_mean_curve
from plyscope.tape.training.scoring import Scores, score_predictions
from plyscope.tape.types import FloatArray

MEAN_CURVE_BASELINE = "class mean curve"
_LOGISTIC_L2_PENALTY = 0.1


def score_baselines(training_set: TapeDataset, test_set: TapeDataset, seed: int) -> dict[str, Scores]:
    """Fit and score the baselines.

    Parameters
    ----------
    training_set, test_set
        The two sides of a split.
    seed
        The seed of the random forest.

    Returns
    -------
    dict
        The scores by baseline name. The mean curve uses each test window's true class, so its score is
        optimistic. The classifiers are omitted if there is only one class.
    """
    training_curves = training_set.windows.curves
    mean_curves = [
        compute_mean_curve([training_curves[index] for index in np.flatnonzero(training_set.labels == label)])
        for label in range(len(training_set.classes))
    ]
    predicted_curves = [mean_curves[label] for label in test_set.labels]
    scores = {MEAN_CURVE_BASELINE: score_predictions(test_set, None, predicted_curves)}
    if len(training_set.classes) < 2:
        return scores
    logistic_regression = LogisticRegression(alpha=_LOGISTIC_L2_PENALTY, max_iter=2000)
    classifiers = {
        "ISO logistic regression": make_pipeline(StandardScaler(), logistic_regression),
        "ISO linear discriminant": LinearDiscriminantAnalysis(),
        "ISO random forest": RandomForestClassifier(random_state=seed),
    }
    training_features, test_features = _compute_iso_features(training_set), _compute_iso_features(test_set)
    for name, classifier in classifiers.items():
        predicted_labels = classifier.fit(training_features, training_set.labels).predict(test_features)
        scores[name] = score_predictions(test_set, predicted_labels, None)
    return scores


def _compute_iso_features(dataset: TapeDataset) -> FloatArray:
    """Return all R parameters, of shape (windows, parameters), on a log scale except for the skewness."""
    geometry = dataset.geometry
    parameters = compute_r_parameters(dataset.windows.roughness, geometry.spacing_um, geometry.contact.cutoff)
    columns = [
        values if name == "Rsk" else np.log(np.abs(values) + 1e-6) for name, values in parameters.items()
    ]
    return np.asarray(np.nan_to_num(np.column_stack(columns)))
