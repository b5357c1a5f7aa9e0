"""Aggregation of a model's outputs over the windows of each profile."""

from dataclasses import dataclass

import numpy as np

from plyscope.tape.bundle import TapeModel
from plyscope.tape.inference.window_outputs import compute_window_outputs
from plyscope.tape.preprocessing.windows import extract_windows
from plyscope.tape.simulation.dic_curves import compute_delta_dic, compute_mean_curve, compute_travel_steps
from plyscope.tape.types import FloatArray


@dataclass(frozen=True)
class ProfileOutputs:
    """The unrounded values of a `ProfilePrediction`.

    Without a predicted curve, `dic` is `dic_simulated`, and `gap_percent` and `travel_predicted_um` are
    None. The travels have one entry per contact level.
    """

    window_count: int
    descriptors: FloatArray
    probabilities: FloatArray | None
    novelty: float
    dic: FloatArray
    dic_simulated: FloatArray
    gap_percent: float | None
    is_beyond_model: bool
    travel_um: FloatArray
    travel_predicted_um: FloatArray | None


def compute_profile_outputs(
    model: TapeModel, heights_um: list[FloatArray], spacing_um: float
) -> list[ProfileOutputs]:
    """Cover profiles with windows, run the model on all windows at once, and aggregate per profile.

    Parameters
    ----------
    model
        The trained model.
    heights_um
        One array of shape (points,) per profile. The lengths may differ.
    spacing_um
        The distance between points, for all profiles.

    Returns
    -------
    list of ProfileOutputs
        One per profile: the means over its windows, and the maximum of their travels.
    """
    windows = extract_windows(heights_um, spacing_um, model.manifest)
    outputs = compute_window_outputs(model, windows)
    step_um = model.manifest.contact.cell_height
    # The paper's networks can predict non-monotonic curves.
    curves = None if outputs.dic is None else np.maximum.accumulate(outputs.dic, axis=1)
    bounds = np.searchsorted(windows.profile_indices, np.arange(len(heights_um) + 1))
    window_counts = (bounds[1:] - bounds[:-1])[:, None]

    def average_windows(values: FloatArray) -> FloatArray:
        if len(values) == len(heights_um):
            return values
        return np.asarray(np.add.reduceat(values, bounds[:-1]) / window_counts)

    descriptors, distances = average_windows(outputs.descriptors), average_windows(outputs.class_distances)
    probabilities = None if outputs.probabilities is None else average_windows(outputs.probabilities)
    nearest_labels = distances.argmin(axis=1) if probabilities is None else probabilities.argmax(axis=1)
    profile_outputs = []
    for index, rows in enumerate(map(slice, bounds[:-1].tolist(), bounds[1:].tolist())):
        dic_simulated = compute_mean_curve(windows.curves[rows])
        is_beyond_model = curves is not None and len(dic_simulated) > curves.shape[1]
        predicted = [] if curves is None or is_beyond_model else list(curves[rows])
        dic = compute_mean_curve(predicted) if predicted else dic_simulated
        profile_outputs.append(
            ProfileOutputs(
                window_count=rows.stop - rows.start,
                descriptors=descriptors[index],
                probabilities=None if probabilities is None else probabilities[index],
                novelty=float(distances[index, nearest_labels[index]]),
                dic=dic,
                dic_simulated=dic_simulated,
                gap_percent=round(compute_delta_dic(dic, dic_simulated), 4) if predicted else None,
                is_beyond_model=is_beyond_model,
                travel_um=_compute_max_travel(windows.curves[rows], step_um),
                travel_predicted_um=_compute_max_travel(predicted, step_um) if predicted else None,
            )
        )
    return profile_outputs


def _compute_max_travel(curves: list[FloatArray], step_um: float) -> FloatArray:
    """Return the maximum over `curves` of the travel to each contact level, in µm."""
    travel_steps = [compute_travel_steps(curve) for curve in curves]
    max_steps = travel_steps[0] if len(curves) == 1 else np.max(travel_steps, axis=0)
    return np.asarray(max_steps * step_um, np.float64)
