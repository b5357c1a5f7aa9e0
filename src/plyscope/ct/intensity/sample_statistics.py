"""Statistics of a scan's sample windows that are robust to local defects, with their standard errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from plyscope.ct.imaging.filters import smooth_image
from plyscope.ct.imaging.histogram import compute_trimmed_median
from plyscope.ct.imaging.morphology import compute_interior_mask
from plyscope.ct.intensity.anchors import MIN_SAMPLE_PIXELS, IntensityAnchors
from plyscope.ct.intensity.statistics import IntensityStatistics, compute_intensity_statistics
from plyscope.ct.types import Array, Labels

GROUP_COUNT = 5  # a defect in a few slices reaches at most two groups, and so not their median
_MAD_TO_MEDIAN_ERROR = 1.86  # for a normal distribution, and still to be divided by the root of the count


@dataclass(frozen=True)
class SampleStatistics:
    """The statistics of a sample, in its intensity unit.

    Attributes
    ----------
    median
        The median of each statistic over `GROUP_COUNT` groups of consecutive images. The contrast phase may
        be rare, so its level is that of all images.
    reference_error, contrast_error
        The standard errors of the anchor phases' levels; 0 where there is no level.
    """

    median: IntensityStatistics
    reference_error: float
    contrast_error: float


def measure_sample(
    images: Sequence[Array], labels: Sequence[Labels], phase_count: int, anchors: IntensityAnchors
) -> SampleStatistics:
    """Compute the statistics of sample windows.

    Parameters
    ----------
    images, labels
        The windows of one scan in order of z, and their labels; (rows, columns) each.
    phase_count
        The number of phases, including the background.
    anchors
        The model's anchors.

    Returns
    -------
    SampleStatistics
        The statistics, without `edge_blur`.
    """
    groups, contrast_samples = [], []
    group_count = min(GROUP_COUNT, len(images))
    for start, stop in pairwise(len(images) * index // group_count for index in range(group_count + 1)):
        group_images, group_labels = images[start:stop], labels[start:stop]
        groups.append(compute_intensity_statistics(group_images, group_labels, phase_count, anchors))
        values = [
            smooth_image(image)[compute_interior_mask(image_labels == anchors.contrast, anchors.depth)]
            for image, image_labels in zip(group_images, group_labels, strict=True)
        ]
        contrast_samples.append(np.concatenate(values))
    median = _compute_medians(groups)
    reference_level, contrast_error = median.levels[anchors.reference], 0.0
    median.levels[anchors.contrast] = None
    if reference_level is None:
        return SampleStatistics(median, 0.0, 0.0)
    if sum(map(len, contrast_samples)) >= MIN_SAMPLE_PIXELS:
        contrast_level, contrast_error = _estimate_contrast_level(contrast_samples, reference_level)
        median.levels[anchors.contrast] = contrast_level
    levels = np.array([level for group in groups if (level := group.levels[anchors.reference]) is not None])
    deviation = float(np.median(np.abs(levels - reference_level)))
    return SampleStatistics(median, _MAD_TO_MEDIAN_ERROR * deviation / len(levels) ** 0.5, contrast_error)


def _compute_medians(groups: Sequence[IntensityStatistics]) -> IntensityStatistics:
    """Take the median of each statistic, over the groups that have it."""
    measured_levels = (
        [level for level in levels if level is not None]
        for levels in zip(*(group.levels for group in groups), strict=True)
    )
    levels = [float(np.median(values)) if values else None for values in measured_levels]
    textured = [group for group in groups if group.bands]
    medians = {
        name: np.median([getattr(group, name) for group in textured], axis=0).tolist()
        for name in ("bands", "tails", "nonuniformity", "minimum_depth", "reference_fraction")
        if textured
    }
    return IntensityStatistics.model_validate({"levels": levels, "bands": None, "tails": None} | medians)


def _estimate_contrast_level(samples: list[Array], reference_level: float) -> tuple[float, float]:
    """Return the level of the pooled groups, and its jackknife standard error.

    One particle can span all groups, which the jackknife cannot detect, so the error also has a term that
    falls with the pixel count.
    """
    samples, values = [sample for sample in samples if len(sample)], np.concatenate(samples)
    level, variance = compute_trimmed_median(values, reference_level), 0.0
    if len(samples) > 1:
        replicates = [
            compute_trimmed_median(np.concatenate(samples[:index] + samples[index + 1 :]), reference_level)
            for index in range(len(samples))
        ]
        variance = (len(samples) - 1) * float(np.var(replicates))
    return level, math.sqrt(variance + (level - reference_level) ** 2 / len(values))
