"""The two phases whose intensity levels define the normalized scale, and the estimation of phase levels."""

from collections.abc import Sequence

import numpy as np

from plyscope.core.errors import InputError
from plyscope.core.schema import Record
from plyscope.ct.datasets.patch import Patch, count_labels
from plyscope.ct.datasets.sampling import group_by_scan
from plyscope.ct.imaging.filters import smooth_image
from plyscope.ct.imaging.histogram import compute_trimmed_median, estimate_mode
from plyscope.ct.imaging.morphology import compute_interior_mask
from plyscope.ct.types import Array, Labels

MIN_SAMPLE_PIXELS = 100  # for an intensity statistic


class IntensityAnchors(Record):
    """The definition of a model's normalized intensity scale.

    Attributes
    ----------
    reference
        The label of the most frequent phase, whose level is 0.
    contrast
        The label of the phase whose intensity differs most from it, whose level is ±1.
    depth
        The number of pixels that are eroded from a phase's boundary before its level is measured.
    """

    reference: int
    contrast: int
    depth: int


def choose_anchors(patches: Sequence[Patch], phase_count: int) -> IntensityAnchors:
    """Choose the anchors for a training set.

    Parameters
    ----------
    patches
        The training patches. Levels are compared in the scan with the most pixels of minority phases.
    phase_count
        The number of phases, including the background.

    Returns
    -------
    IntensityAnchors
        The anchors, with the greatest depth up to 2 that leaves enough pixels of both phases.

    Raises
    ------
    InputError
        If no phase differs in intensity from the most frequent one.
    """
    reference = int(count_labels(list(patches), phase_count).argmax())
    scan_patches = max(
        group_by_scan(patches), key=lambda group: int(np.sort(count_labels(group, phase_count))[:-1].sum())
    )
    images = [smooth_image(patch.image) for patch in scan_patches]
    labels = [patch.labels for patch in scan_patches]
    levels = [
        _compute_median(_collect_interior_values(images, labels, phase, 0)) for phase in range(phase_count)
    ]
    differences = [0.0 if level is None else abs(level - (levels[reference] or 0)) for level in levels]
    contrast = int(np.argmax(differences))
    if levels[reference] is None or max(differences) == 0:
        cause = "the phases do not differ in median intensity"
        raise InputError(cause, scan_patches[0].path.parent, "Check the images")
    for depth in (2, 1):
        samples = (_collect_interior_values(images, labels, phase, depth) for phase in (reference, contrast))
        if all(values is not None for values in samples):
            return IntensityAnchors(reference=reference, contrast=contrast, depth=depth)
    return IntensityAnchors(reference=reference, contrast=contrast, depth=0)


def estimate_phase_levels(
    smoothed_images: Sequence[Array], labels: Sequence[Labels], phase_count: int, anchors: IntensityAnchors
) -> list[float | None]:
    """Estimate the intensity in the interior of each phase.

    The reference phase's level is a mode, since a median would shift with the fraction of inclusions or
    other minerals in it. The contrast phase's is a trimmed median, and the others' are medians.

    Parameters
    ----------
    smoothed_images, labels
        Smoothed images of one scan, and their labels; (rows, columns) each.
    phase_count
        The number of phases, including the background.
    anchors
        The model's anchors.

    Returns
    -------
    list of float or None
        Each phase's level; None if its interior has too few pixels.
    """
    levels: list[float | None] = []
    samples = [
        _collect_interior_values(smoothed_images, labels, phase, anchors.depth)
        for phase in range(phase_count)
    ]
    reference_values = samples[anchors.reference]
    reference_level = None if reference_values is None else estimate_mode(reference_values, 0.5)
    for phase, values in enumerate(samples):
        if phase == anchors.contrast and values is not None:
            levels.append(compute_trimmed_median(values, reference_level or 0.0))
        else:
            levels.append(reference_level if phase == anchors.reference else _compute_median(values))
    return levels


def _collect_interior_values(
    images: Sequence[Array], labels: Sequence[Labels], phase: int, depth: int
) -> Array | None:
    """Return the intensities more than `depth` pixels inside a phase, or None if there are too few."""
    values = np.concatenate(
        [
            image[compute_interior_mask(image_labels == phase, depth)]
            for image, image_labels in zip(images, labels, strict=True)
        ]
    )
    return values if len(values) >= (MIN_SAMPLE_PIXELS if depth else 1) else None


def _compute_median(values: Array | None) -> float | None:
    return None if values is None else float(np.median(values))
