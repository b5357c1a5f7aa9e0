"""The ``report.html`` of a model's evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plyscope.core.reporting.html import write_report
from plyscope.ct.analysis.evaluation_result import Evaluation
from plyscope.ct.datasets.patch import Patch
from plyscope.ct.reporting.error_overlays import ERROR_COLORS, render_error_overlay
from plyscope.ct.reporting.images import convert_to_8_bit, encode_image
from plyscope.ct.types import OUTSIDE_LABEL, Labels

_RENDERED_PATCH_COUNT = 12


@dataclass(frozen=True)
class _PatchPreview:
    name: str
    image_uri: str
    overlay_uris: dict[str, str]  # by phase name


def write_evaluation_report(
    path: Path,
    split_name: str,
    evaluation: Evaluation,
    predictions: Mapping[Patch, Labels],
    phases: Sequence[str],
) -> None:
    """Write the scores, and error overlays of the patches with the highest error rates.

    Parameters
    ----------
    path
        The output file.
    split_name
        The name for the title.
    evaluation
        The scores.
    predictions
        The predicted (rows, columns) labels of each annotated patch.
    phases
        The phase names by label, starting with the background.
    """
    worst_patches = sorted(
        predictions, key=lambda patch: _compute_error_rate(patch.labels, predictions[patch]), reverse=True
    )[:_RENDERED_PATCH_COUNT]
    write_report(
        path,
        "ct/reporting/templates/evaluation.html",
        split_name=split_name,
        evaluation=evaluation,
        patches=[_render_patch(patch, predictions[patch], phases) for patch in worst_patches],
        error_colors=ERROR_COLORS,
    )


def _compute_error_rate(true_labels: Labels, predicted_labels: Labels) -> float:
    return float((predicted_labels != true_labels)[true_labels != OUTSIDE_LABEL].mean())


def _render_patch(patch: Patch, predicted_labels: Labels, phases: Sequence[str]) -> _PatchPreview:
    image = convert_to_8_bit(patch.image, *np.quantile(patch.image, [0.002, 0.998]))
    overlay_uris = {
        name: render_error_overlay(patch.labels, predicted_labels, label)
        for label, name in enumerate(phases[1:], 1)
    }
    return _PatchPreview(patch.path.name, encode_image(image), overlay_uris)
