"""A 95% interval for a phase fraction, from the model's errors on held-out annotations."""

import math
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field
from scipy.special import stdtrit

from plyscope.core.schema import Record
from plyscope.ct.phases import is_porous

POROSITY_KEY = "(porosity)"  # stands for all porous phases together; not a valid phase name
ERROR_TILE_SIZE_PX = 128  # the side length of the tiles on which errors are measured
_MIN_FRACTION_PERCENT = 0.05  # keeps the interval's width positive at a fraction of 0


def get_labels_by_key(phases: Sequence[str]) -> dict[str, list[int]]:
    """Return the labels of each fraction that has an error model.

    Parameters
    ----------
    phases
        The phase names in label order, starting with the background.

    Returns
    -------
    dict
        By phase name, and under `POROSITY_KEY` if a phase is porous.

    Examples
    --------
    >>> get_labels_by_key(["background", "void", "clay"])
    {'void': [1], 'clay': [2], '(porosity)': [1]}
    """
    labels_by_key = {name: [label] for label, name in enumerate(phases) if label}
    porous_labels = [label for label, name in enumerate(phases) if is_porous(name)]
    return labels_by_key | ({POROSITY_KEY: porous_labels} if porous_labels else {})


def _compute_error_scale(percent: float) -> float:
    """Errors occur along phase boundaries, whose length grows about as the square root of the fraction."""
    return math.sqrt(min(percent, 100 - percent) + _MIN_FRACTION_PERCENT)


class ErrorModel(Record):
    """The distribution of a model's errors in a phase fraction.

    Attributes
    ----------
    bias, standard_deviation
        Of the tiles' errors in percentage points, each divided by the square root of its percentage.
    tile_count, slice_count
        The number of tiles, and of the independent slices that they come from.
    """

    bias: float
    standard_deviation: Annotated[float, Field(alias="spread")]
    tile_count: Annotated[int, Field(alias="pieces")]
    slice_count: Annotated[int, Field(alias="slices")]

    @property
    def rms_error(self) -> float:
        """The root mean square of the scaled errors."""
        return math.hypot(self.bias, self.standard_deviation)

    @classmethod
    def fit(cls, true_percent: Sequence[float], predicted_percent: Sequence[float], slice_count: int) -> Self:
        """Fit the model to held-out tiles.

        Parameters
        ----------
        true_percent, predicted_percent
            The annotated and the predicted fraction of each tile, in percent.
        slice_count
            The number of independent slices that the tiles come from.

        Returns
        -------
        ErrorModel
            The fitted model.
        """
        errors = [
            (true - predicted) / _compute_error_scale((true + predicted) / 2)
            for true, predicted in zip(true_percent, predicted_percent, strict=True)
        ]
        return cls(
            bias=float(np.mean(errors)),
            standard_deviation=float(np.std(errors, ddof=1)) if len(errors) > 1 else 100.0,
            tile_count=len(errors),
            slice_count=slice_count,
        )

    def add_error(self, standard_error: float, percent: float) -> Self:
        """Add an independent error, such as that of one scan's calibration.

        Parameters
        ----------
        standard_error
            The error, in percentage points.
        percent
            The fraction at which it was measured.

        Returns
        -------
        ErrorModel
            A copy with a larger standard deviation.
        """
        added = standard_error / _compute_error_scale(percent) / math.sqrt(1 + 1 / self.slice_count)
        return self.model_copy(update={"standard_deviation": math.hypot(self.standard_deviation, added)})

    def compute_interval(self, percent: float) -> tuple[float, float]:
        """Compute the 95% prediction interval of the true fraction.

        The errors of one slice's tiles may be fully correlated, so each slice counts as one observation.
        So may the errors of a whole scan, whose particles are alike, so they do not average out.

        Parameters
        ----------
        percent
            The predicted fraction, in percent.

        Returns
        -------
        low, high
            The bounds, from 0 to 100 percent.
        """
        standard_error = self.standard_deviation * math.sqrt(1 + 1 / self.slice_count)
        t_quantile = float(stdtrit(max(self.tile_count - 1, 1), 0.975))
        scaled_bound = abs(self.bias) + t_quantile * standard_error
        # Errors are scaled at the mean of the true and the predicted fraction. Solving that quadratic for
        # the true fraction keeps the interval wide where a poor model predicts 0.
        offset = scaled_bound**2 / 4
        root = math.hypot(offset, scaled_bound * _compute_error_scale(percent))
        return max(percent - root - offset, 0.0), min(percent + root + offset, 100.0)
