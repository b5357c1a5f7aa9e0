"""The test for scans that are out of the training distribution.

A scan's deviations from the training statistics form one vector. Its score is the Mahalanobis distance of
that vector under a zero-mean Gaussian, and the threshold is a conformal quantile of held-out scores.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import chdtri

from plyscope.core.schema import Record
from plyscope.ct.intensity.statistics import IntensityStatistics
from plyscope.ct.types import Array

FALSE_POSITIVE_RATE = 0.02
MIN_LIKELIHOOD_RATIO = 1 / FALSE_POSITIVE_RATE
# For each deviation in the order of the vector, its description when it is positive and when it is negative.
# A deviation with one description is harmless in the other direction, where it is scored as 0.
DEVIATION_CLAUSES = {
    "noise": ("the noise-to-contrast ratio is higher",),
    "fine_texture": ("the texture is finer", "the texture is smoother"),
    "coarse_texture": ("the coarse texture is stronger", "the coarse texture is weaker"),
    "dark_features": ("dark features in the material are stronger", "the material lacks dark features"),
    "bright_features": ("bright features in the material are stronger", "the material lacks bright features"),
    "nonuniformity": ("the intensity is less uniform, as with cupping",),
    "edge_blur": ("edges are more blurred",),
}
BLUR_INDEX = list(DEVIATION_CLAUSES).index("edge_blur")
_IS_ONE_SIDED = np.array([len(clauses) == 1 for clauses in DEVIATION_CLAUSES.values()])
_MAX_BOUNDARY_FRACTION = 0.6  # smaller particles than these give no better estimate of the blur
_MIN_REPORTED_CONTRIBUTION = 0.2  # of the largest
_MAX_REPORTED_DEVIATIONS = 3


class DomainShiftTest(Record):
    """A model's calibrated test.

    Attributes
    ----------
    covariance
        Of the deviations, in the order of `DEVIATION_CLAUSES`.
    threshold
        The largest score of a scan that is in distribution.
    false_positive_rate
        The fraction of held-out samples, with tolerated perturbations, whose score may exceed `threshold`.
    """

    covariance: list[list[float]]
    threshold: Annotated[float, Field(gt=0)]
    false_positive_rate: float = FALSE_POSITIVE_RATE

    @model_validator(mode="after")
    def _require_positive_definite(self) -> Self:
        size = len(DEVIATION_CLAUSES)
        if np.shape(self.covariance) != (size, size) or not np.linalg.eigvalsh(self.covariance).min() > 0:
            raise ValueError(f"covariance must be a positive definite {size} × {size} matrix")
        return self

    @classmethod
    def calibrate(
        cls, covariance: Array, held_out_deviations: Array, false_positive_rate: float = FALSE_POSITIVE_RATE
    ) -> Self:
        """Set the threshold by split conformal prediction.

        It is never below the Gaussian's own quantile, since held-out samples come from a few slices.

        Parameters
        ----------
        covariance
            (deviations, deviations), estimated without the held-out samples.
        held_out_deviations
            (samples, deviations).
        false_positive_rate
            From 0 to 1. It only holds with at least ``1 / false_positive_rate - 1`` samples.

        Returns
        -------
        DomainShiftTest
            The test.
        """
        test = cls(covariance=covariance.tolist(), threshold=1)
        scores = sorted(map(test.compute_score, held_out_deviations))
        rank = min(math.ceil((len(scores) + 1) * (1 - false_positive_rate)), len(scores))
        gaussian_quantile = math.sqrt(chdtri(len(covariance), false_positive_rate))
        return cls(
            covariance=test.covariance,
            threshold=max(scores[rank - 1], gaussian_quantile),
            false_positive_rate=false_positive_rate,
        )

    def compute_score(self, deviations: Array | None) -> float:
        """Return the Mahalanobis distance of the vector `deviations` from zero; infinity for None."""
        return math.inf if deviations is None else math.sqrt(self._compute_contributions(deviations).sum())

    def is_shifted(self, deviations: Array) -> bool:
        """Return whether the score of the vector `deviations` exceeds the threshold."""
        return self.compute_score(deviations) > self.threshold

    def describe_shift(self, deviations: Array) -> list[str]:
        """Describe the largest contributions to a score.

        Parameters
        ----------
        deviations
            The result of `compute_deviations`.

        Returns
        -------
        list of str
            Lower-case clauses: the contributions, largest first, and then the score.
        """
        contributions, descriptions = self._compute_contributions(deviations), [*DEVIATION_CLAUSES.values()]
        standardized = deviations / np.sqrt(np.diag(self.covariance))
        clauses = [
            f"{descriptions[i][int(deviations[i] < 0)]} (by {abs(standardized[i]):.1f} standard deviations)"
            for i in np.argsort(-contributions)[:_MAX_REPORTED_DEVIATIONS]
            if contributions[i] >= _MIN_REPORTED_CONTRIBUTION * contributions.max()
        ]
        return [*clauses, f"the score is {self.compute_score(deviations):.1f} (limit {self.threshold:.1f})"]

    def _compute_contributions(self, deviations: Array) -> Array:
        """Return one term per deviation; they sum to the squared score."""
        deviations = np.where(_IS_ONE_SIDED, deviations.clip(0), deviations)
        return np.asarray(deviations * np.linalg.solve(self.covariance, deviations))


def is_more_likely(score: float, other_score: float) -> bool:
    """Return whether the likelihood at `score` is over `MIN_LIKELIHOOD_RATIO` times that at `other_score`."""
    return other_score**2 - score**2 > 2 * math.log(MIN_LIKELIHOOD_RATIO)


def compute_deviations(
    measured: IntensityStatistics,
    training: IntensityStatistics,
    scale_error: float,
    *,
    resampled: bool = False,
) -> Array | None:
    """Compute the vector of a scan's deviations from the training patches.

    None of them depends on the phase fractions, so a large defect is not a domain shift.

    Parameters
    ----------
    measured, training
        The statistics of the scan and of the training patches, on the normalized scale.
    scale_error
        The relative standard error of the scan's scale. If the texture is finer, the noise is tested at its
        upper bound, since noise that is mistaken for gain hides voids.
    resampled
        Whether the scan was resampled, which explains a smoother texture.

    Returns
    -------
    numpy.ndarray or None
        The deviations in the order of `DEVIATION_CLAUSES`; None if only the scan has no texture.
    """
    if not (training.bands and training.tails):
        return np.zeros(len(DEVIATION_CLAUSES))
    if not (measured.bands and measured.tails):
        return None
    bands = _compute_log_ratios(measured.bands, training.bands)
    fine, coarse, blur = bands[0] - bands[1], bands[2] - bands[1], 0.0
    if resampled:
        fine, coarse = max(fine, 0), min(coarse, 0)
    if measured.edge_blur and training.edge_blur:
        # Blur shifts the edge of a large void slightly, but erases a small one, which is mostly boundary.
        log_ratio = math.log(measured.edge_blur.sigma_px / training.edge_blur.sigma_px)
        blur = log_ratio * math.sqrt(min(measured.edge_blur.boundary_fraction, _MAX_BOUNDARY_FRACTION))
    return np.array(
        [
            bands[1] + (scale_error if bands[0] > bands[2] else 0),
            fine,
            coarse,
            *_compute_log_ratios(measured.tails, training.tails),
            (measured.nonuniformity - training.nonuniformity)
            / max(training.nonuniformity, training.bands[2]),
            blur,
        ]
    )


def _compute_log_ratios(values: Sequence[float], expected: Sequence[float]) -> Array:
    return np.asarray(np.log(np.maximum(values, 1e-9) / np.maximum(expected, 1e-9)))
