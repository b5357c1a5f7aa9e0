"""Scores of a model or a baseline on a test set."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from plyscope.core.schema import Record
from plyscope.tape.bundle import TapeModel
from plyscope.tape.datasets.dataset import TapeDataset
from plyscope.tape.inference.window_outputs import compute_window_outputs
from plyscope.tape.networks import get_architecture
from plyscope.tape.networks.novelty import NOVELTY_THRESHOLD
from plyscope.tape.preprocessing.features import compute_invariant_features
from plyscope.tape.simulation.dic_curves import compute_delta_dic
from plyscope.tape.types import FloatArray, IntArray

OUTLIER_THRESHOLD_PERCENT = 10.0
_MONOTONICITY_TOLERANCE = 0.01


class CurvePair(Record):
    """The predicted and the simulated DIC curve of one window, and their δ_DIC in percent."""

    delta_dic: float
    predicted: list[float]
    simulated: list[float]


class Scores(Record):
    """Scores on a test set. A score is None if the model lacks the output that it needs.

    Attributes
    ----------
    window_count
        The size of the test set.
    accuracy
        The fraction of windows whose most probable class is the true one.
    unknown_fraction
        The fraction of windows whose class the novelty detector makes unknown.
    delta_dic_mean, delta_dic_median, delta_dic_sum
        Statistics of δ_DIC, in percent.
    delta_dic_outliers
        The number of windows with a δ_DIC above `OUTLIER_THRESHOLD_PERCENT`.
    non_monotonic_fraction
        The fraction of predicted curves that decrease by more than 0.01.
    reconstruction_percent
        The RMS error of the reconstructed standardized input, in percent of that input's RMS.
    reconstruction_um, flat_line_um
        The RMS error of the reconstructed heights and of a flat line, if the network's input is heights.
    confusion
        Window counts, indexed as ``confusion[true][predicted]``.
    deltas
        The δ_DIC of each window, in percent.
    examples
        The curves of the ``best``, ``median`` and ``worst`` window.
    """

    window_count: int = Field(alias="windows")
    accuracy: float | None = None
    unknown_fraction: float | None = Field(default=None, alias="unknown_share")
    delta_dic_mean: float | None = None
    delta_dic_median: float | None = None
    delta_dic_sum: float | None = None
    delta_dic_outliers: int | None = None
    non_monotonic_fraction: float | None = Field(default=None, alias="falling_share")
    reconstruction_percent: float | None = None
    reconstruction_um: float | None = None
    flat_line_um: float | None = None
    confusion: list[list[int]] | None = None
    deltas: list[float] | None = None
    examples: dict[str, CurvePair] = Field(default_factory=dict)

    def to_metrics(self) -> dict[str, float]:
        """Return the scalar scores that are not None, by their stored keys."""
        fields = self.model_dump(exclude={"confusion", "deltas", "examples"}, exclude_none=True)
        return {key: float(value) for key, value in fields.items()}


def score_predictions(
    test_set: TapeDataset,
    predicted_labels: IntArray | None,
    predicted_curves: Sequence[FloatArray] | FloatArray | None,
) -> Scores:
    """Score predicted classes, predicted DIC curves, or both.

    Parameters
    ----------
    test_set
        The windows, with their true labels and simulated curves.
    predicted_labels
        Class indices, of shape (windows,).
    predicted_curves
        One curve per window.

    Returns
    -------
    Scores
        Without the novelty and reconstruction scores.
    """
    scores = Scores(window_count=len(test_set))
    if predicted_labels is not None:
        confusion = np.zeros((len(test_set.classes),) * 2, int)
        np.add.at(confusion, (test_set.labels, predicted_labels), 1)
        scores.accuracy = float(np.mean(predicted_labels == test_set.labels))
        scores.confusion = confusion.tolist()
    if predicted_curves is not None:
        simulated_curves = test_set.windows.curves
        deltas = np.array(list(map(compute_delta_dic, predicted_curves, simulated_curves)))
        scores.deltas = deltas.round(4).tolist()
        scores.delta_dic_mean = float(deltas.mean())
        scores.delta_dic_median = float(np.median(deltas))
        scores.delta_dic_sum = float(deltas.sum())
        scores.delta_dic_outliers = int(np.sum(deltas > OUTLIER_THRESHOLD_PERCENT))
        max_decreases = np.array([np.max(np.maximum.accumulate(curve) - curve) for curve in predicted_curves])
        scores.non_monotonic_fraction = float(np.mean(max_decreases > _MONOTONICITY_TOLERANCE))
        example_indices = np.argsort(deltas)[[0, len(deltas) // 2, -1]]
        for name, index in zip(("best", "median", "worst"), example_indices, strict=True):
            scores.examples[name] = CurvePair(
                delta_dic=deltas[index],
                predicted=predicted_curves[index].round(4).tolist(),
                simulated=simulated_curves[index].round(4).tolist(),
            )
    return scores


def score_model(model: TapeModel, test_set: TapeDataset) -> Scores:
    """Score every output of a model.

    Parameters
    ----------
    model
        The trained model.
    test_set
        Windows with the model's geometry and classes.

    Returns
    -------
    Scores
        The DIC scores are those of the network's raw curves, which are not made monotonic.
    """
    windows, manifest = test_set.windows, model.manifest
    outputs = compute_window_outputs(model, windows, reconstruct=True)
    predicted_labels = None if outputs.probabilities is None else outputs.probabilities.argmax(axis=1)
    scores = score_predictions(test_set, predicted_labels, outputs.dic)
    if predicted_labels is not None:
        distances = outputs.class_distances[np.arange(len(test_set)), predicted_labels]
        scores.unknown_fraction = float(np.mean(distances > NOVELTY_THRESHOLD))
    if outputs.reconstruction is not None:
        architecture = get_architecture(manifest.architecture)
        inputs = architecture.select_inputs(windows, compute_invariant_features(windows.roughness))
        mean, scale = np.array(manifest.input_mean), np.array(manifest.input_scale)
        residuals = outputs.reconstruction - inputs
        error_rms, input_rms = _compute_row_rms(residuals / scale), _compute_row_rms((inputs - mean) / scale)
        scores.reconstruction_percent = float(100 * error_rms.mean() / max(input_rms.mean(), 1e-12))
        if architecture.input_representation != "invariant":
            scores.reconstruction_um = float(_compute_row_rms(residuals).mean())
            scores.flat_line_um = float(inputs.std(axis=1).mean())
    return scores


def _compute_row_rms(values: FloatArray) -> FloatArray:
    return np.asarray(np.sqrt(np.mean(values**2, axis=1)))
