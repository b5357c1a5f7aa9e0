"""The paper's findings, each as a criterion on a study's scores."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from plyscope.tape.study.baselines import MEAN_CURVE_BASELINE
from plyscope.tape.training.scoring import Scores

_NEAR_PERFECT_ACCURACY = 0.98


class FindingResult(NamedTuple):
    """The scores that a finding depends on, formatted for the report, and whether they confirm it."""

    evidence: str
    is_confirmed: bool


def check_findings(scores_by_model: Mapping[str, Scores]) -> dict[str, FindingResult]:
    """Evaluate each of the paper's findings.

    Parameters
    ----------
    scores_by_model
        The scores of every model and baseline, under one split.

    Returns
    -------
    dict
        The results, keyed by the finding's statement. A finding about a diverged model is not confirmed.
    """

    def get_metric(model: str, key: str) -> float:
        return scores_by_model[model].to_metrics().get(key, math.nan)

    def check_accuracy(model: str) -> FindingResult:
        accuracy = get_metric(model, "accuracy")
        return FindingResult(f"{accuracy:.1%} accuracy", accuracy >= _NEAR_PERFECT_ACCURACY)

    def compare_dic_errors(model: str, reference_model: str, max_ratio: float = 1.0) -> FindingResult:
        error, reference_error = (get_metric(name, "delta_dic_mean") for name in (model, reference_model))
        return FindingResult(
            f"{error:.2f}% against {reference_error:.2f}%", error < max_ratio * reference_error
        )

    error_um, flat_line_um = (get_metric("rrae k=5", key) for key in ("reconstruction_um", "flat_line_um"))
    return {
        "One descriptor classifies unfiltered profiles almost perfectly (98%)": check_accuracy(
            "rrae-classifier-whole k=1"
        ),
        "Four descriptors do so from micro-roughness": check_accuracy("rrae-classifier k=4"),
        "Five descriptors predict DIC (under half the error of the class mean curve)": compare_dic_errors(
            "rrae k=5", MEAN_CURVE_BASELINE, 0.5
        ),
        "Five descriptors reconstruct the profile (under a tenth of a flat line's error)": FindingResult(
            f"{error_um:.2f} µm against {flat_line_um:.2f} µm", error_um < 0.1 * flat_line_um
        ),
        "Five descriptors predict DIC better than four": compare_dic_errors("rrae k=5", "rrae k=4"),
        "With four, the extended RRAE outperforms the RRAE": compare_dic_errors(
            "rrae-extended k=4", "rrae k=4"
        ),
        "With five, the RRAE outperforms the classical autoencoder": compare_dic_errors(
            "rrae k=5", "autoencoder k=5"
        ),
        "The RRAE outperforms the encoder-decoder": compare_dic_errors("rrae k=5", "encoder-decoder k=6"),
    }
