"""Scoring of models and baselines on the test regions. Models use the same inference code as `ct segment`."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import Field
from safetensors.torch import load

from plyscope.core.errors import InputError
from plyscope.core.schema import Record
from plyscope.ct.bundle import Model, load_model
from plyscope.ct.config import SegmentConfig, TrainConfig
from plyscope.ct.datasets.patch import Patch
from plyscope.ct.inference.thresholding import apply_cutoffs
from plyscope.ct.intensity.normalization import normalize_patches
from plyscope.ct.metrics.confusion import PhaseScore, compute_confusion_matrix, compute_phase_scores
from plyscope.ct.metrics.threshold_tuning import compute_probability_histogram, tune_cutoffs
from plyscope.ct.networks import build_network
from plyscope.ct.reporting.error_overlays import render_error_overlay
from plyscope.ct.segmentation.calibration import predict_patch_logits
from plyscope.ct.segmentation.segmenter import Segmenter
from plyscope.ct.study.baselines import fit_baselines
from plyscope.ct.study.bundle_files import BundleFiles, read_bundle_files, write_bundle_files
from plyscope.ct.study.data import StudyData
from plyscope.ct.study.grid import Trial
from plyscope.ct.study.scan_scoring import ScanScores, measure_scan
from plyscope.ct.training.bundling import TrainingMetadata, create_bundle
from plyscope.ct.types import Labels

type RegionScores = dict[str, dict[str, PhaseScore]]  # by region, then by phase


class ModelScores(Record):
    """The scores of a model. A thresholding baseline has only `regions` and `error_overlays`.

    Attributes
    ----------
    control_mcc
        The mean MCC over the phases on the control set.
    cutoffs, regions
        The cutoffs that were tuned on the control set, by phase, and the scores at those cutoffs.
    test_tuned_cutoffs, test_tuned_scores
        The cutoffs that were tuned on the scored regions, as in the paper, and the scores at those
        cutoffs. These scores are optimistically biased.
    scan
        The measurements of the model's segmentation of the scan, if there is a scan.
    error_overlays
        By phase, the data URI of the errors in `StudyData.preview_patch`.
    """

    bundle_hash: str = ""
    control_mcc: float | None = None
    cutoffs: dict[str, float] = Field(default_factory=dict)
    regions: RegionScores
    test_tuned_cutoffs: dict[str, float] = Field(default_factory=dict, alias="cutoffs_tuned")
    test_tuned_scores: RegionScores = Field(default_factory=dict, alias="regions_tuned")
    scan: ScanScores | None = None
    error_overlays: dict[str, str] = Field(alias="mistakes")


def score_trial(
    data: StudyData, trial: Trial, weights: bytes, settings: Mapping[str, object]
) -> tuple[ModelScores, BundleFiles]:
    """Create a bundle from a trial's weights, and score it.

    Parameters
    ----------
    data
        The study's data.
    trial
        The trial that produced the weights.
    weights
        The weights in safetensors format.
    settings
        The settings to record in the bundle's manifest.

    Returns
    -------
    scores
        The scores on the regions and the scan.
    files
        The bundle.
    """
    training_set = data.training_sets[trial.set_size]
    network = build_network(trial.architecture, len(data.dataset.phases), trial.width, trial.batch_norm)
    network.load_state_dict(load(weights))
    if trial.steps:
        crop_size = TrainConfig().crop
    else:
        crop_size = int(np.median([patch.image.shape for patch in training_set.train]))
    metadata = TrainingMetadata(
        trial.architecture, trial.width, trial.batch_norm, crop_size, training_set.dataset.hash, settings
    )
    with tempfile.TemporaryDirectory() as directory:
        model = create_bundle(network, training_set, metadata, Path(directory))
        return _score_model(data, model), read_bundle_files(Path(directory))


def score_bundle(data: StudyData, files: BundleFiles) -> ModelScores:
    """Score a model that was trained outside the study.

    Parameters
    ----------
    data
        The study's data.
    files
        The model's bundle.

    Returns
    -------
    ModelScores
        The scores on the regions and the scan.
    """
    with tempfile.TemporaryDirectory() as directory:
        write_bundle_files(Path(directory), files)
        return _score_model(data, load_model(directory))


def score_baselines(data: StudyData) -> dict[str, ModelScores]:
    """Fit the thresholding baselines to the largest training set, and score them on the regions.

    The regions are normalized with their ground truth, which favors the baselines over the networks.

    Parameters
    ----------
    data
        The study's data.

    Returns
    -------
    dict
        The scores, by the baseline's name.
    """
    training_set, phase_count = data.training_sets[max(data.training_sets)], len(data.dataset.phases)
    patches = data.region_patches
    # Unlike the regions, the control patches always contain every phase.
    normalized = normalize_patches([*data.dataset.control, *patches], phase_count, training_set.anchors)
    images = dict(zip(patches, (patch.image for patch in normalized[-len(patches) :]), strict=True))
    return {
        name: _score_predictions(data, {patch: classifier(image) for patch, image in images.items()})
        for name, classifier in fit_baselines(training_set.train, phase_count).items()
    }


def check_model_phases(model: Model, phases: Sequence[str], source: Path) -> None:
    """Check that a model predicts the dataset's phases.

    Parameters
    ----------
    model
        The model.
    phases
        The dataset's phase names by label.
    source
        The model's bundle, for the error message.

    Raises
    ------
    InputError
        If the phases or their order differ.
    """
    if model.manifest.phases != list(phases):
        cause = f"has the phases {', '.join(model.manifest.phases)}, but the dataset has {', '.join(phases)}"
        raise InputError(cause, source, "Use a model that was trained on the dataset's phases")


def _score_model(data: StudyData, model: Model) -> ModelScores:
    patches, phases = data.region_patches, data.dataset.phases
    logits = dict(zip(patches, predict_patch_logits(model, patches), strict=True))
    histograms = [
        np.sum([compute_probability_histogram(logits[patch], patch.labels) for patch in region], 0)
        for region in data.regions.values()
    ]
    test_tuned_cutoffs = tune_cutoffs(np.array(histograms))
    scores, test_tuned_scores = (
        _score_predictions(data, {patch: apply_cutoffs(logits[patch], cutoffs) for patch in patches})
        for cutoffs in (model.cutoffs, test_tuned_cutoffs)
    )
    scores.bundle_hash, scores.control_mcc = model.manifest.hash, model.manifest.scores.get("control_mcc")
    scores.cutoffs = model.manifest.cutoffs
    scores.test_tuned_cutoffs = dict(zip(phases[1:], test_tuned_cutoffs, strict=True))
    scores.test_tuned_scores = test_tuned_scores.regions
    if data.scan:
        segmenter = Segmenter(data.scan.open_scan(), model, SegmentConfig())
        scores.scan = measure_scan(data.scan, (labels for _, labels in segmenter), phases)
        scores.scan.domain_shift_findings = [
            finding.message for finding in segmenter.findings if finding.is_unbounded
        ]
    return scores


def _score_predictions(data: StudyData, predictions: Mapping[Patch, Labels]) -> ModelScores:
    phases, preview_patch, region_scores = data.dataset.phases, data.preview_patch, {}
    for name, patches in data.regions.items():
        matrices = [
            compute_confusion_matrix(patch.labels, predictions[patch], len(phases)) for patch in patches
        ]
        region_scores[name] = compute_phase_scores(np.sum(matrices, 0), phases)
    error_overlays = {
        name: render_error_overlay(preview_patch.labels, predictions[preview_patch], label)
        for label, name in enumerate(phases[1:], 1)
    }
    return ModelScores(regions=region_scores, error_overlays=error_overlays)
