"""Creation of a bundle from a trained network: intensity reference, cutoffs, scores and error models."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from plyscope.core.ml.bundle import save_bundle
from plyscope.ct.bundle import CtManifest, Model, TrainingDataSummary
from plyscope.ct.datasets.correlation import find_neighbors, group_patches_by_slice
from plyscope.ct.datasets.overlap import compute_overlap_matrix
from plyscope.ct.datasets.patch import Patch, count_labels, tile_patch
from plyscope.ct.datasets.sampling import subsample_patches
from plyscope.ct.inference.predictor import Predictor, choose_tiling
from plyscope.ct.inference.quantization import round_weights
from plyscope.ct.inference.thresholding import apply_cutoffs
from plyscope.ct.intensity.default_domain_shift import DEFAULT_DOMAIN_SHIFT_TEST
from plyscope.ct.intensity.edge_blur import estimate_edge_blur
from plyscope.ct.intensity.statistics import IntensityReference, compute_intensity_statistics
from plyscope.ct.metrics.confusion import compute_confusion_matrix, compute_phase_scores
from plyscope.ct.metrics.error_model import ERROR_TILE_SIZE_PX, ErrorModel, get_labels_by_key
from plyscope.ct.metrics.threshold_tuning import compute_probability_histogram, tune_cutoffs
from plyscope.ct.networks.base import SegmentationNetwork
from plyscope.ct.networks.compact_unet import CompactUNet
from plyscope.ct.segmentation.calibration import predict_patch_logits
from plyscope.ct.segmentation.intensity_calibration import estimate_specimen_peak, predict_calibration_labels
from plyscope.ct.training.domain_shift_fitting import fit_domain_shift_test
from plyscope.ct.training.preparation import PreparedDataset
from plyscope.ct.types import Array


@dataclass(frozen=True)
class TrainingMetadata:
    """How a network was trained.

    Attributes
    ----------
    architecture, width, batch_norm
        The arguments of `build_network`.
    input_size
        The side length of the training images, in pixels.
    data_hash
        The hash of the dataset.
    settings
        The hyperparameters, as JSON values.
    """

    architecture: str
    width: float
    batch_norm: bool
    input_size: int
    data_hash: str
    settings: Mapping[str, Any]


def create_bundle(
    network: SegmentationNetwork,
    data: PreparedDataset,
    metadata: TrainingMetadata,
    output_directory: Path,
    *,
    fit_domain_shift: bool = False,
) -> Model:
    """Tune the cutoffs on the control set, fit the error models on held-out patches, and save the bundle.

    Parameters
    ----------
    network
        The trained network. The weights of a `CompactUNet` are rounded in place.
    data
        The dataset that it was trained on.
    metadata
        How it was trained.
    output_directory
        The bundle's path: absent, or an empty directory.
    fit_domain_shift
        Whether to fit the domain-shift test, which predicts about 25 million pixels. Otherwise the bundle
        has the default test.

    Returns
    -------
    Model
        The saved model.
    """
    dataset, phases = data.dataset, list(data.dataset.phases)
    if isinstance(network, CompactUNet):
        round_weights(network)
    predictor = Predictor(network, choose_tiling(network, metadata.input_size))
    # The patches are normalized by their annotations here. With a calibrated scale, the cutoffs would
    # compensate for the calibration error of the control set.
    histograms = np.array(
        [
            compute_probability_histogram(predictor.predict_logits(patch.image), patch.labels)
            for patch in data.control
        ]
    )
    cutoffs = tune_cutoffs(histograms.sum(axis=0))
    label_counts = count_labels(dataset.train, len(phases))
    manifest = CtManifest(
        architecture=metadata.architecture,
        synthetic=any(patch.synthetic for patch in dataset.train),
        data_hash=metadata.data_hash,
        settings=dict(metadata.settings),
        width=metadata.width,
        batch_norm=metadata.batch_norm,
        phases=phases,
        cutoffs=dict(zip(phases[1:], cutoffs, strict=True)),
        tiling=predictor.tiling,
        pixel_size_um=data.pixel_size_um,
        intensity=_compute_intensity_reference(predictor, data),
        domain_shift=DEFAULT_DOMAIN_SHIFT_TEST,
        error_models={},
        training_data=TrainingDataSummary(
            train_patches=len(dataset.train),
            control_patches=len(dataset.control),
            fraction_percent=dict(
                zip(phases, (100 * label_counts / label_counts.sum()).tolist(), strict=True)
            ),
        ),
    )
    model = Model(manifest, predictor)
    control_logits = predict_patch_logits(model, dataset.control)
    manifest.scores = _compute_control_scores(dataset.control, control_logits, cutoffs, phases)

    held_out = _predict_cross_validated(dataset.control, control_logits, histograms)
    test_patches = [patch for region in dataset.test.values() for patch in region]
    for patch, logits in zip(test_patches, predict_patch_logits(model, test_patches), strict=True):
        held_out.append(replace(patch, image=apply_cutoffs(logits, cutoffs)))
    manifest.error_models = _fit_error_models(held_out, phases)
    if fit_domain_shift:
        manifest.domain_shift = fit_domain_shift_test(model, data)
    return Model(save_bundle(output_directory, manifest, network.state_dict()), predictor)


def _compute_intensity_reference(predictor: Predictor, data: PreparedDataset) -> IntensityReference:
    """Use predicted labels, as for a scan; or the annotations, if the predictions lack an anchor phase."""
    patches, phase_count, anchors = subsample_patches(data.train), len(data.dataset.phases), data.anchors
    images = [patch.image for patch in patches]
    masks = [np.ones(image.shape, bool) for image in images]
    labels = predict_calibration_labels(predictor, images, masks, phase_count)
    statistics = compute_intensity_statistics(images, labels, phase_count, anchors)
    if None in (statistics.levels[anchors.reference], statistics.levels[anchors.contrast]):
        labels = [patch.labels for patch in patches]
        statistics = compute_intensity_statistics(images, labels, phase_count, anchors)
    statistics.edge_blur = estimate_edge_blur(images, labels, anchors.contrast)
    peak, peak_width = estimate_specimen_peak(images, masks)
    return IntensityReference(anchors=anchors, statistics=statistics, peak=peak, peak_width=peak_width)


def _compute_control_scores(
    patches: list[Patch], logits: list[Array], cutoffs: list[float], phases: list[str]
) -> dict[str, float]:
    """Return the manifest's scores: each phase's MCC over the pooled patches, and their mean."""
    confusion_matrices = [
        compute_confusion_matrix(patch.labels, apply_cutoffs(patch_logits, cutoffs), len(phases))
        for patch, patch_logits in zip(patches, logits, strict=True)
    ]
    phase_scores = compute_phase_scores(np.sum(confusion_matrices, 0), phases)
    scores = {f"control_mcc_{name}": score.mcc or 0.0 for name, score in phase_scores.items()}
    return scores | {"control_mcc": float(np.mean(list(scores.values())))}


def _predict_cross_validated(patches: list[Patch], logits: list[Array], histograms: Array) -> list[Patch]:
    """Replace each patch's image by its predicted labels, at cutoffs that are tuned without that patch.

    They are tuned on the independent slices or, if there is none, on the patches that do not overlap it.
    """
    group_indices = {patch: i for i, group in enumerate(group_patches_by_slice(patches)) for patch in group}
    groups = np.array([group_indices[patch] for patch in patches])
    is_disjoint = ~compute_overlap_matrix(patches)
    is_independent = is_disjoint & (groups[:, None] != groups) & ~find_neighbors(patches)
    predictions = []
    for index, patch in enumerate(patches):
        is_used = is_independent[index] if is_independent[index].any() else is_disjoint[index]
        cutoffs = tune_cutoffs(histograms[is_used].sum(axis=0))
        predictions.append(replace(patch, image=apply_cutoffs(logits[index], cutoffs)))
    return predictions


def _fit_error_models(predictions: list[Patch], phases: list[str]) -> dict[str, ErrorModel]:
    """Fit each phase's and the porosity's error model to patches whose images are predicted labels."""
    tiles = [tile for patch in predictions for tile in tile_patch(patch, ERROR_TILE_SIZE_PX)]
    counts = np.array([compute_confusion_matrix(tile.labels, tile.image, len(phases)) for tile in tiles])
    true_percent, predicted_percent = (
        100 * counts.sum(axis) / counts.sum((1, 2))[:, None] for axis in (2, 1)
    )
    slice_count = len(group_patches_by_slice(predictions))
    return {
        key: ErrorModel.fit(
            true_percent[:, labels].sum(1).tolist(), predicted_percent[:, labels].sum(1).tolist(), slice_count
        )
        for key, labels in get_labels_by_key(phases).items()
    }
