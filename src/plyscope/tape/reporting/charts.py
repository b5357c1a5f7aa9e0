"""Chart elements of both the prediction report and the study report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

_FULL_CONTACT_DIC = 0.99


def count_steps_before_full_contact(curve: Sequence[float]) -> int:
    """Count the values of a curve that are below 99% contact, to limit a chart's travel axis.

    Parameters
    ----------
    curve
        The DIC per step, from 0 to 1.

    Returns
    -------
    int
        The number of steps.

    Examples
    --------
    >>> count_steps_before_full_contact([0.2, 0.7, 1.0, 1.0])
    2
    """
    return int(np.sum(np.array(curve) < _FULL_CONTACT_DIC))


def draw_dic_curves(
    axes: Axes, predicted: Sequence[float] | None, simulated: Sequence[float], step_um: float
) -> None:
    """Plot DIC against plate travel, to slightly beyond full contact.

    Parameters
    ----------
    axes
        The axes to draw on.
    predicted, simulated
        The DIC per step. The predicted curve is optional, and dashed.
    step_um
        The plate travel per step.
    """
    curves = {"Simulated": (simulated, "-")} | ({"Predicted": (predicted, "--")} if predicted else {})
    for label, (curve, line_style) in curves.items():
        axes.plot(np.arange(len(curve)) * step_um, curve, line_style, label=label)
    step_count = max(count_steps_before_full_contact(curve) for curve, _ in curves.values())
    max_travel_um = (1.2 * step_count + 5) * step_um
    axes.set(xlabel="Plate travel (µm)", ylabel="DIC", xlim=(0, max_travel_um), ylim=(0, 1.03))
