"""Estimation of a scan's intensity transform, and of its error, from the model's own predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from plyscope.ct.bundle import Model
from plyscope.ct.imaging.filters import smooth_image
from plyscope.ct.imaging.histogram import find_material_peak
from plyscope.ct.inference.predictor import Predictor
from plyscope.ct.intensity.sample_statistics import SampleStatistics, measure_sample
from plyscope.ct.intensity.scale import MAX_RELIABLE_ERROR, estimate_scale
from plyscope.ct.intensity.statistics import PIXEL_STRIDE, IntensityStatistics, estimate_minimum_intensity
from plyscope.ct.intensity.transform import IntensityTransform
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, Mask

_MAX_ITERATIONS = 5
_CONVERGENCE_TOLERANCE = 0.02  # for the change in the offset and the scale, relative to the scale
_MIN_PEAK_HEIGHT = 0.15  # of the highest peak, which a void that fills half of the specimen can be


@dataclass(frozen=True)
class IntensityFit:
    """An intensity transform, with the measurements from which it was estimated.

    Attributes
    ----------
    transform
        Maps the scan's intensities to normalized ones.
    offset_error, scale_error
        The standard errors of the transform, relative to its scale.
    labels
        The predicted labels of each sample image.
    statistics
        The statistics of the sample images, on the normalized scale.
    """

    transform: IntensityTransform
    offset_error: float
    scale_error: float
    labels: list[Labels]
    statistics: IntensityStatistics


def predict_calibration_labels(
    predictor: Predictor, images: Sequence[Array], masks: Sequence[Mask], phase_count: int
) -> list[Labels]:
    """Predict labels at cutoffs of 0.5, so that the calibration does not depend on the tuned cutoffs.

    Parameters
    ----------
    predictor
        The model's predictor.
    images
        (rows, columns) normalized images.
    masks
        The specimen's pixels in each image.
    phase_count
        The number of phases, including the background.

    Returns
    -------
    list of numpy.ndarray
        The labels of each image, with `OUTSIDE_LABEL` outside its mask.
    """
    cutoffs = [0.5] * (phase_count - 1)
    return [
        np.where(mask, predictor.predict_labels(image * mask, cutoffs), np.uint8(OUTSIDE_LABEL))
        for image, mask in zip(images, masks, strict=True)
    ]


def estimate_specimen_peak(images: Sequence[Array], masks: Sequence[Mask]) -> tuple[float, float]:
    """Locate the material's peak in the histogram of the smoothed specimen pixels.

    Parameters
    ----------
    images
        (rows, columns) images.
    masks
        The specimen's pixels in each image.

    Returns
    -------
    position, width
        The peak, in the images' intensity unit.
    """
    values = [smooth_image(image)[mask][::PIXEL_STRIDE] for image, mask in zip(images, masks, strict=True)]
    return find_material_peak(np.concatenate(values), _MIN_PEAK_HEIGHT)


def measure_images(
    model: Model, images: Sequence[Array], masks: Sequence[Mask], transform: IntensityTransform
) -> tuple[list[Labels], SampleStatistics]:
    """Label sample images under a transform, and compute their statistics.

    Parameters
    ----------
    model
        The model.
    images
        (rows, columns) sample images of one scan, at the model's pixel size and in order of z.
    masks
        The specimen's pixels in each image.
    transform
        Maps the images to normalized intensities.

    Returns
    -------
    labels
        The labels of each image.
    statistics
        The statistics of the transformed images.
    """
    phase_count = len(model.manifest.phases)
    normalized = [transform(image) for image in images]
    labels = predict_calibration_labels(model.predictor, normalized, masks, phase_count)
    return labels, measure_sample(normalized, labels, phase_count, model.manifest.intensity.anchors)


def calibrate_intensity(
    model: Model,
    images: Sequence[Array],
    masks: Sequence[Mask],
    air_intensity: float | None = None,
    initial_transform: IntensityTransform | None = None,
) -> IntensityFit:
    """Estimate the transform from a scan's intensities to the model's normalized ones.

    Prediction alternates with refitting the transform to the predicted phases, until it converges.

    Parameters
    ----------
    model
        The model.
    images
        (rows, columns) sample images of one scan, at the model's pixel size and in order of z.
    masks
        The specimen's pixels in each image.
    air_intensity
        The intensity around the specimen, if the scan shows it.
    initial_transform
        The transform to start from. By default, it is derived from the histogram.

    Returns
    -------
    IntensityFit
        The transform and its errors.
    """
    refine = partial(_refine_transform, model, images, masks, air_intensity)
    if initial_transform:
        return refine(initial_transform)
    first, *alternatives = _propose_transforms(model, images, masks)
    fit = refine(first)
    if fit.scale_error <= MAX_RELIABLE_ERROR:
        return fit
    return min([fit, *map(refine, alternatives)], key=lambda candidate: candidate.scale_error)


def _refine_transform(
    model: Model,
    images: Sequence[Array],
    masks: Sequence[Mask],
    air_intensity: float | None,
    transform: IntensityTransform,
) -> IntensityFit:
    reference = model.manifest.intensity
    expected_level = reference.statistics.levels[reference.anchors.reference] or 0.0
    offset_error, scale_error = 0.0, 1.0
    for _ in range(_MAX_ITERATIONS):
        labels, sample = measure_images(model, images, masks, transform)
        statistics, level = sample.median, sample.median.levels[reference.anchors.reference]
        air_level = None if air_intensity is None else (air_intensity - transform.offset) / transform.scale
        estimate = estimate_scale(sample, reference, model.manifest.phases, air_level)
        if level is None or estimate is None:
            break
        scale = math.exp(estimate.log_scale)
        correction = IntensityTransform(level - expected_level * scale, scale)
        transform = IntensityTransform(
            transform.offset + correction.offset * transform.scale, scale * transform.scale
        )
        statistics = statistics.apply_transform(correction)
        offset_error, scale_error = sample.reference_error / scale, estimate.error
        if max(abs(correction.offset), abs(estimate.log_scale)) < _CONVERGENCE_TOLERANCE:
            break
    return IntensityFit(transform, offset_error, scale_error, labels, statistics)


def _propose_transforms(
    model: Model, images: Sequence[Array], masks: Sequence[Mask]
) -> list[IntensityTransform]:
    """Align the material's histogram peak with the training one, at one or two gains, the lower first.

    The peak's width overestimates the scale of a noisy scan, and the minimum intensity underestimates that of
    a scan without voids. Too high a gain would have material labelled as voids, which then confirm it.
    """
    reference = model.manifest.intensity
    peak, width = estimate_specimen_peak(images, masks)
    if width and reference.peak_width:
        scale_from_width = width / reference.peak_width
    else:
        scale_from_width = float(np.ptp(images[0].astype(float)))
    minimum_depth = peak - estimate_minimum_intensity(images, masks)
    scale_from_minimum = minimum_depth / (reference.statistics.minimum_depth or np.inf)
    scales = [max(scale_from_width, scale_from_minimum) or 1.0]
    if 0.25 * scale_from_width < scale_from_minimum < scale_from_width:
        scales.append(scale_from_minimum)
    return [IntensityTransform(peak - reference.peak * scale, scale) for scale in scales]
