"""``ct evaluate``: score a model on annotated patches."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

import plyscope
from plyscope.core.errors import InputError
from plyscope.core.io.atomic import create_directory_atomically, require_unused_path
from plyscope.ct.analysis.evaluation_result import Evaluation
from plyscope.ct.analysis.result import RESULT_FILENAME
from plyscope.ct.bundle import Model, ModelSource, load_model
from plyscope.ct.datasets.loading import find_regions, load_dataset_phases, load_split
from plyscope.ct.datasets.patch import Patch
from plyscope.ct.inference.thresholding import apply_cutoffs
from plyscope.ct.metrics.confusion import compute_confusion_matrix, compute_phase_scores
from plyscope.ct.phases import Phases
from plyscope.ct.reporting.evaluation_report import write_evaluation_report
from plyscope.ct.segmentation.calibration import predict_patch_logits
from plyscope.ct.types import OUTSIDE_LABEL, Labels


def evaluate(
    split: str | PathLike[str], model: ModelSource, out: str | PathLike[str] | None = None
) -> Evaluation:
    """Score a model on one split of a dataset.

    Parameters
    ----------
    split
        A directory with ``images/`` and ``masks/``, or with one such directory per region.
    model
        A loaded model, or the directory of its bundle.
    out
        If given, a new or empty directory for ``result.json`` and a ``report.html`` with error overlays.

    Returns
    -------
    Evaluation
        The scores, pooled and by region.

    Raises
    ------
    InputError
        If the split is invalid or has other phases than the model, or `out` is in use.
    """
    if out is not None:
        require_unused_path(Path(out))
    model = load_model(model)
    phases = model.manifest.phases
    evaluation, predictions = score_regions(model, _load_regions(Path(split), phases))
    if out is not None:
        with create_directory_atomically(Path(out)) as output_directory:
            content = evaluation.model_dump_json(indent=1) + "\n"
            (output_directory / RESULT_FILENAME).write_text(content, encoding="utf-8")
            split_name = Path(split).resolve().name
            write_evaluation_report(
                output_directory / "report.html", split_name, evaluation, predictions, phases
            )
    return evaluation


def score_regions(model: Model, regions: dict[str, list[Patch]]) -> tuple[Evaluation, dict[Patch, Labels]]:
    """Predict and score annotated patches. Patches of one scan are calibrated together, across regions.

    Parameters
    ----------
    model
        The model.
    regions
        The patches by region name, with the model's labels.

    Returns
    -------
    evaluation
        The scores.
    predictions
        The predicted (rows, columns) labels of each patch.
    """
    phases, patches = model.manifest.phases, [patch for region in regions.values() for patch in region]
    predictions = {
        patch: apply_cutoffs(logits, model.cutoffs)
        for patch, logits in zip(patches, predict_patch_logits(model, patches), strict=True)
    }
    confusion_matrices = {
        name: np.sum(
            [compute_confusion_matrix(patch.labels, predictions[patch], len(phases)) for patch in region],
            axis=0,
        )
        for name, region in regions.items()
    }
    region_scores = {
        name: compute_phase_scores(matrix, phases) for name, matrix in confusion_matrices.items()
    }
    evaluation = Evaluation(
        plyscope_version=plyscope.__version__,
        model=model.manifest.identity,
        patch_count=len(patches),
        phases=compute_phase_scores(np.sum(list(confusion_matrices.values()), axis=0), phases),
        regions=region_scores if len(regions) > 1 else {},
    )
    return evaluation, predictions


def _load_regions(split: Path, model_phases: Sequence[str]) -> dict[str, list[Patch]]:
    """Load the patches, and map their labels to the model's by phase name."""
    directories = find_regions(split)
    if not directories or "train" in directories.keys() - {split.name}:
        hint = "Pass a directory that contains images/ and masks/, such as DATASET/test"
        raise InputError("is not a dataset split", split, hint)
    resolved = split.resolve()
    candidates = (resolved, *resolved.parents[:2])
    dataset_root = next((path for path in candidates if any(path.glob("phases.y*ml"))), resolved)
    default_phases = Phases.from_mask_values({name: label for label, name in enumerate(model_phases)})
    phases = load_dataset_phases(dataset_root, default_phases)
    if set(phases.names) != set(model_phases):
        cause = f"has the phases {', '.join(phases.names)}, but the model has {', '.join(model_phases)}"
        raise InputError(cause, split, "Use a model that was trained on these phases")
    lookup_table = np.full(256, OUTSIDE_LABEL, np.uint8)
    lookup_table[: len(model_phases)] = [model_phases.index(name) for name in phases.names]
    return {
        name: [replace(patch, labels=lookup_table[patch.labels]) for patch in load_split(directory, phases)]
        for name, directory in directories.items()
    }
