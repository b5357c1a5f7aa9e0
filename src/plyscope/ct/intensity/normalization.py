"""Normalization of all scans to one scale, with the reference phase at 0 and the contrast phase at ±1.

Both levels are measured inside their phases, so the scale depends neither on gain and offset nor on the phase
fractions. A scan without the contrast phase is scaled by the texture of the reference phase instead.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.datasets.patch import Patch
from plyscope.ct.datasets.sampling import group_by_scan
from plyscope.ct.intensity.anchors import IntensityAnchors
from plyscope.ct.intensity.statistics import IntensityStatistics, compute_intensity_statistics
from plyscope.ct.intensity.transform import IntensityTransform
from plyscope.ct.types import OUTSIDE_LABEL

_MAX_PATCH_OFFSET = 0.5  # of a patch's reference level, on the normalized scale
log = logging.getLogger(__name__)


def fit_intensity_transform(
    source: IntensityStatistics, target: IntensityStatistics, anchors: IntensityAnchors
) -> IntensityTransform | None:
    """Fit the transform that maps one set of statistics to another.

    Parameters
    ----------
    source
        The statistics of the images to transform.
    target
        The statistics on the normalized scale.
    anchors
        The model's anchors.

    Returns
    -------
    IntensityTransform or None
        None if either lacks the reference level, or if neither the contrast levels nor the textures give
        a positive scale.
    """
    source_reference, source_contrast = source.levels[anchors.reference], source.levels[anchors.contrast]
    target_reference, target_contrast = target.levels[anchors.reference], target.levels[anchors.contrast]
    if source_reference is None or target_reference is None:
        return None
    scale = 0.0
    if source_contrast is not None and target_contrast is not None:
        scale = (source_contrast - source_reference) / (target_contrast - target_reference)
    if scale <= 0 and source.bands and target.bands:
        scale = source.bands[1] / target.bands[1]  # the middle band is insensitive to white noise and cupping
    return IntensityTransform(source_reference - target_reference * scale, scale) if scale > 0 else None


def normalize_patches(patches: Sequence[Patch], phase_count: int, anchors: IntensityAnchors) -> list[Patch]:
    """Normalize annotated patches, with one transform per scan.

    A warning is logged for each patch whose level disagrees with the rest of its scan.

    Parameters
    ----------
    patches
        The patches. The first scan that has both anchor phases defines the target statistics.
    phase_count
        The number of phases, including the background.
    anchors
        The model's anchors.

    Returns
    -------
    list of Patch
        Copies with normalized float32 images, in the same order.

    Raises
    ------
    InputError
        If no scan has enough labelled pixels of both anchor phases.
    """
    statistics_by_scan = {
        group[0].scan_key: compute_intensity_statistics(
            [patch.image for patch in group], [patch.labels for patch in group], phase_count, anchors
        )
        for group in group_by_scan(patches)
    }
    for statistics in statistics_by_scan.values():
        reference, contrast = statistics.levels[anchors.reference], statistics.levels[anchors.contrast]
        if reference is not None and contrast is not None and reference != contrast:
            default_transform = IntensityTransform(reference, abs(contrast - reference))
            target = statistics.apply_transform(default_transform)
            break
    else:
        cause = "no scan has enough labelled pixels of two phases to normalize the intensities"
        raise InputError(cause, patches[0].path.parent)
    transforms = {
        scan_key: fit_intensity_transform(statistics, target, anchors) or default_transform
        for scan_key, statistics in statistics_by_scan.items()
    }
    normalized = [replace(patch, image=transforms[patch.scan_key](patch.image)) for patch in patches]
    for patch in normalized:
        _warn_if_offset(patch, anchors)
    return normalized


def _warn_if_offset(patch: Patch, anchors: IntensityAnchors) -> None:
    """Log a warning if the reference phase of a normalized patch is far from 0."""
    values = patch.image[patch.labels == anchors.reference]
    if len(values) <= 0.2 * (patch.labels != OUTSIDE_LABEL).sum():
        return
    if (offset := abs(np.median(values))) > _MAX_PATCH_OFFSET:
        log.warning(
            "%s: its intensity differs from the other patches' by %.2f of the contrast (limit %g). Name each "
            "scan's patches like SCAN_z0012_y0100_x0200, and do not adjust their intensities individually.",
            patch.path,
            offset,
            _MAX_PATCH_OFFSET,
        )
