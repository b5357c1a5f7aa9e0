"""Operations on DIC curves, which give the fraction of a profile in contact at each step of the plate."""

from collections.abc import Sequence

import numpy as np

from plyscope.tape.config import CONTACT_LEVELS
from plyscope.tape.types import FloatArray

_OUTPUT_DECIMALS = 6
_CONTACT_FRACTIONS = np.array(CONTACT_LEVELS) / 100


def stack_curves(curves: Sequence[FloatArray], step_count: int) -> FloatArray:
    """Stack curves of different lengths in one array.

    Parameters
    ----------
    curves
        The curves, each of shape (steps,).
    step_count
        The output length. Shorter curves are padded with 1, and longer ones are truncated.

    Returns
    -------
    ndarray
        Shape (curves, step_count).
    """
    stacked = np.ones((len(curves), step_count))
    for row, curve in zip(stacked, curves, strict=True):
        row[: len(curve)] = curve[:step_count]
    return stacked


def compute_mean_curve(curves: Sequence[FloatArray]) -> FloatArray:
    """Average curves step by step.

    Parameters
    ----------
    curves
        The curves, each of shape (steps,). Shorter curves are padded with 1.

    Returns
    -------
    ndarray
        The mean, with the length of the longest curve.

    Examples
    --------
    >>> compute_mean_curve([np.array([0.5]), np.array([0.0, 0.5])])
    array([0.25, 0.75])
    """
    if len(curves) == 1:
        return curves[0]
    total_deficit = np.zeros(max(map(len, curves)))
    for curve in curves:
        total_deficit[: len(curve)] += 1 - curve
    return 1 - total_deficit / len(curves)


def compute_delta_dic(predicted: FloatArray, reference: FloatArray) -> float:
    """Compute δ_DIC: the area between two curves, divided by the area under the reference.

    Parameters
    ----------
    predicted, reference
        The curves, each of shape (steps,). The shorter one is padded with 1.

    Returns
    -------
    float
        δ_DIC in percent.

    Examples
    --------
    >>> compute_delta_dic(np.array([0.5, 0.5]), np.array([0.5, 0.5, 0.5, 0.5]))
    50.0
    """
    if len(predicted) != len(reference):
        predicted, reference = stack_curves([predicted, reference], max(len(predicted), len(reference)))
    return float(100 * np.abs(predicted - reference).sum() / reference.sum())


def compute_travel_steps(curve: FloatArray, contact_fractions: FloatArray = _CONTACT_FRACTIONS) -> FloatArray:
    """Find the plate travel at which a curve first reaches each fraction of contact.

    Parameters
    ----------
    curve
        A non-decreasing curve, shape (steps,).
    contact_fractions
        Values between 0 and 1, shape (levels,). The default is `CONTACT_LEVELS`.

    Returns
    -------
    ndarray
        The travel in steps, linearly interpolated, shape (levels,).

    Examples
    --------
    >>> compute_travel_steps(np.linspace(0, 1, 11))
    array([5. , 9. , 9.9])
    """
    curve = np.append(curve, 1.0)
    upper = np.searchsorted(curve, contact_fractions - 1e-9)
    lower = np.maximum(upper - 1, 0)
    increments = np.maximum(curve[upper] - curve[lower], 1e-12)
    return np.asarray(lower + np.clip((contact_fractions - curve[lower]) / increments, 0, 1))


def round_to_list(values: FloatArray) -> list[float]:
    """Round values to 6 decimals for output.

    Parameters
    ----------
    values
        Shape (count,).

    Returns
    -------
    list of float
        The rounded values. Trailing ones, which are most of a DIC curve, reference a single object.
    """
    rounded = values.round(_OUTPUT_DECIMALS)
    trailing_one_count = int(np.argmax(rounded[::-1] != 1))
    leading_values: list[float] = rounded[: len(rounded) - trailing_one_count].tolist()
    return leading_values + [1.0] * trailing_one_count


def key_by_contact_level(travel_um: FloatArray) -> dict[str, float]:
    """Convert plate travels to the mapping that results store.

    Parameters
    ----------
    travel_um
        The travel to each of `CONTACT_LEVELS`, shape (levels,).

    Returns
    -------
    dict
        The travel in µm, rounded to 3 decimals, by contact level in percent.

    Examples
    --------
    >>> key_by_contact_level(np.array([1.0, 2.0, 3.14159]))
    {'50': 1.0, '90': 2.0, '99': 3.142}
    """
    return dict(zip(map(str, CONTACT_LEVELS), travel_um.round(3).tolist(), strict=True))
