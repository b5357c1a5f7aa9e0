"""What a calibration means for the inspected voxels: their domain shift, and the error of their fractions."""

import math
from collections.abc import Sequence

import numpy as np

from plyscope.ct.bundle import Model
from plyscope.ct.findings import Finding, create_domain_shift_finding
from plyscope.ct.imaging.morphology import compute_interior_mask
from plyscope.ct.intensity.domain_shift import BLUR_INDEX, compute_deviations, is_more_likely
from plyscope.ct.intensity.edge_blur import estimate_edge_blur
from plyscope.ct.intensity.transform import IntensityTransform
from plyscope.ct.metrics.error_model import ErrorModel, get_labels_by_key
from plyscope.ct.segmentation.intensity_calibration import (
    IntensityFit,
    calibrate_intensity,
    predict_calibration_labels,
)
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, Mask

_SENSITIVITY_IMAGE_COUNT = 16
_SENSITIVITY_STEP = 2.0  # in standard errors
# Particles too small to have a level may be mislabelled dry areas, whose edges show the blur less reliably.
_SMALL_PARTICLE_BLUR_WEIGHT = 0.7
_BLUR_WIDTH_PX = 3  # blur cannot have caused the labels that are deeper than this inside a phase


def measure_deviations(
    model: Model, images: Sequence[Array], fit: IntensityFit, *, resampled: bool = False
) -> Array | None:
    """Measure the deviations of sample images from a model's training patches.

    Parameters
    ----------
    model
        The model.
    images
        The (rows, columns) images that `fit` describes.
    fit
        Their transform, labels and statistics.
    resampled
        Whether the images were resampled.

    Returns
    -------
    numpy.ndarray or None
        As `compute_deviations`.
    """
    reference = model.manifest.intensity
    edge_blur = estimate_edge_blur(images, fit.labels, reference.anchors.contrast)
    statistics = fit.statistics.model_copy(update={"edge_blur": edge_blur})
    deviations = compute_deviations(statistics, reference.statistics, fit.scale_error, resampled=resampled)
    if deviations is not None and statistics.levels[reference.anchors.contrast] is None:
        deviations[BLUR_INDEX] *= _SMALL_PARTICLE_BLUR_WEIGHT
    return deviations


def detect_domain_shift(model: Model, deviations: Array | None, labels: Sequence[Labels]) -> list[Finding]:
    """Apply a model's domain-shift test.

    Parameters
    ----------
    model
        The model.
    deviations
        The result of `measure_deviations`.
    labels
        The labels of the sample images.

    Returns
    -------
    list of Finding
        One finding, or none. If only blur causes it, it does not soften a ``fail`` for large defects.
    """
    test = model.manifest.domain_shift
    if deviations is None:
        name = model.manifest.phases[model.manifest.intensity.anchors.reference]
        return [create_domain_shift_finding([f"phase '{name}' has too few pixels or no texture"])]
    if not test.is_shifted(deviations):
        return []
    finding, without_blur = create_domain_shift_finding(test.describe_shift(deviations)), deviations.copy()
    without_blur[BLUR_INDEX] = 0
    if not test.is_shifted(without_blur):
        finding.max_overestimate_percent, finding.prevents_pass = _compute_boundary_percent(labels), True
    return [finding]


def detect_inversion(
    model: Model, images: Sequence[Array], masks: Sequence[Mask], score: float, *, resampled: bool
) -> list[Finding]:
    """Test by a likelihood ratio whether the negative of a scan is more like the training data than the scan.

    Inverted air can pass for material, and the specimen in it for a large void.

    Parameters
    ----------
    model
        The model.
    images, masks
        The (rows, columns) sample images, and the specimen's pixels in each.
    score
        Their domain-shift score.
    resampled
        Whether the images were resampled.

    Returns
    -------
    list of Finding
        One finding, or none.
    """
    test = model.manifest.domain_shift
    if not is_more_likely(0, score):
        return []
    negatives = [-image.astype(np.result_type(image, np.float32)) for image in images]
    fit = calibrate_intensity(model, negatives, masks)
    negative_score = test.compute_score(measure_deviations(model, negatives, fit, resampled=resampled))
    if not is_more_likely(negative_score, score):
        return []
    return [
        create_domain_shift_finding(["its negative is a better match, so its intensities may be inverted"])
    ]


def add_calibration_error(
    model: Model, images: Sequence[Array], masks: Sequence[Mask], fit: IntensityFit
) -> dict[str, ErrorModel]:
    """Propagate the errors of a transform to the phase fractions, by central differences.

    Parameters
    ----------
    model
        The model.
    images
        (rows, columns) sample images, at the model's pixel size.
    masks
        The inspected pixels in each image.
    fit
        The transform and its errors.

    Returns
    -------
    dict
        The model's error models, each with the calibration's error added.
    """
    manifest, stride = model.manifest, math.ceil(len(images) / _SENSITIVITY_IMAGE_COUNT)
    offset, scale, percents = fit.transform.offset, fit.transform.scale, []
    for step in (-_SENSITIVITY_STEP, _SENSITIVITY_STEP):
        # Both changes darken, or both brighten, what is below the reference level.
        transform = IntensityTransform(
            offset - step * fit.offset_error * scale, scale * math.exp(step * fit.scale_error)
        )
        normalized = [transform(image) for image in images[::stride]]
        labels = predict_calibration_labels(
            model.predictor, normalized, masks[::stride], len(manifest.phases)
        )
        counts = sum(np.bincount(image_labels.ravel(), minlength=256) for image_labels in labels)
        percents.append(100 * np.asarray(counts) / max(sum(mask.sum() for mask in masks[::stride]), 1))
    labels_by_key, error_models = get_labels_by_key(manifest.phases), {}
    for key, error_model in manifest.error_models.items():
        first, second = (float(percent[labels_by_key[key]].sum()) for percent in percents)
        standard_error = abs(first - second) / (2 * _SENSITIVITY_STEP)
        error_models[key] = error_model.add_error(standard_error, min((first + second) / 2, 100))
    return error_models


def _compute_boundary_percent(labels: Sequence[Labels]) -> float:
    """Return the percentage of the inspected pixels that are in a foreground phase, near its boundary."""
    boundary_count = sum(
        np.count_nonzero(
            (image_labels == phase) & ~compute_interior_mask(image_labels == phase, _BLUR_WIDTH_PX)
        )
        for image_labels in labels
        for phase in set(np.unique(image_labels)) - {0, OUTSIDE_LABEL}
    )
    pixel_count = sum(np.count_nonzero(image_labels != OUTSIDE_LABEL) for image_labels in labels)
    return float(100 * boundary_count / max(pixel_count, 1))
