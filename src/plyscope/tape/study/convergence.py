"""Convergence of the automaton's DIC curves as the cell height εz decreases."""

import numpy as np

from plyscope.core.schema import Record
from plyscope.tape.simulation.automaton import MAX_STEPS, MIN_CURVE_STEPS, simulate_dic_curves
from plyscope.tape.simulation.dic_curves import compute_delta_dic
from plyscope.tape.types import FloatArray

_CELL_HEIGHT_FACTORS = (10, 5, 2, 1, 0.5, 0.2, 0.1)


class ConvergencePoint(Record):
    """The automaton's result at one cell height.

    Attributes
    ----------
    delta_dic
        The mean δ_DIC against the smallest cell height, in percent, on a common axis of travel.
    example
        The curve of the profile with the median peak height, in steps of the dataset's cell height.
    """

    cell_height_um: float
    delta_dic: float
    example: list[float]


def measure_convergence(roughness: FloatArray, cell_height_um: float) -> list[ConvergencePoint]:
    """Simulate profiles at 10 to 0.1 times a cell height.

    Parameters
    ----------
    roughness
        Shape (profiles, points), in µm.
    cell_height_um
        The dataset's cell height.

    Returns
    -------
    list of ConvergencePoint
        By descending cell height. Smaller heights that would approach `MAX_STEPS` are omitted.
    """
    peak_heights_um = roughness.max(axis=1) - roughness.mean(axis=1)
    max_peak_um = peak_heights_um.max()
    candidates_um = [round(factor * cell_height_um, 12) for factor in _CELL_HEIGHT_FACTORS]
    steps_um = [
        step_um
        for step_um in candidates_um
        if step_um > 0.9 * cell_height_um or max_peak_um < 0.9 * MAX_STEPS * step_um
    ]
    travels_um = np.arange(0, max(MIN_CURVE_STEPS * cell_height_um, max_peak_um), cell_height_um / 2)
    curves_by_step = [
        [
            np.interp(travels_um, np.arange(len(curve)) * step_um, curve)
            for curve in simulate_dic_curves(roughness, step_um)
        ]
        for step_um in steps_um
    ]
    median_index = int(np.argsort(peak_heights_um)[len(peak_heights_um) // 2])
    return [
        ConvergencePoint(
            cell_height_um=step_um,
            delta_dic=float(np.mean(list(map(compute_delta_dic, curves, curves_by_step[-1])))),
            example=curves[median_index][::2].round(4).tolist(),
        )
        for step_um, curves in zip(steps_um, curves_by_step, strict=True)
    ]
