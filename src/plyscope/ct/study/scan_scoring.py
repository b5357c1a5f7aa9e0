"""Particle statistics of the study's scan, from a model's segmentation or from the ground truth."""

import math
import time
from collections.abc import Iterable

import numpy as np
from pydantic import Field

from plyscope.core.errors import InputError
from plyscope.core.schema import Record
from plyscope.ct.analysis.particles import ParticleFinder
from plyscope.ct.reporting.images import colorize_labels, encode_image, get_phase_color
from plyscope.ct.study.data import ScanSection, StudyData
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels
from plyscope.ct.volume import get_complete_voxel_size

MAX_PREVIEW_SIZE_PX = 800
_OVERLAY_ALPHA_HEX = "b0"


class ParticleSummary(Record):
    """The particles of one phase. `mean_volume` is in µm³, or in voxels if the voxel size is unknown."""

    fraction_percent: float
    count: int
    mean_volume: float | None


class ScanScores(Record):
    """The measurements of one label volume.

    Attributes
    ----------
    phases
        The particle statistics, by phase.
    seconds
        The time to produce and measure the labels.
    overlay
        The data URI of the middle slice's labels.
    domain_shift_findings
        How the scan differs from the model's training data.
    """

    phases: dict[str, ParticleSummary]
    seconds: float
    overlay: str
    domain_shift_findings: list[str] = Field(default_factory=list, alias="doubts")


def measure_scan(section: ScanSection, label_slices: Iterable[Labels], phases: tuple[str, ...]) -> ScanScores:
    """Measure the particles of each phase in a label volume.

    Parameters
    ----------
    section
        The scan that the labels belong to.
    label_slices
        The labels of each slice, with shape (rows, columns). If they are computed lazily, the result's
        `seconds` includes that time.
    phases
        The phase names by label, starting with the background.

    Returns
    -------
    ScanScores
        The statistics of every phase except the background.
    """
    start_time = time.perf_counter()
    finder = ParticleFinder(section.shape, get_complete_voxel_size(section.voxel_size) or (1.0, 1.0, 1.0))
    voxel_counts, stride = np.zeros(256, int), compute_preview_stride(section.shape)
    colors = {label: get_phase_color(label) + _OVERLAY_ALPHA_HEX for label in range(1, len(phases))}
    for z, labels in enumerate(label_slices):
        finder.add_slice(labels)
        voxel_counts += np.bincount(labels.ravel(), minlength=256)
        if z == section.shape[0] // 2:
            overlay = encode_image(colorize_labels(np.ascontiguousarray(labels[::stride, ::stride]), colors))
    particles, summaries = finder.compute_result(), {}
    for label, name in enumerate(phases[1:], 1):
        volumes = particles.volume[particles.phase == label]
        summaries[name] = ParticleSummary(
            fraction_percent=100 * voxel_counts[label] / max(voxel_counts[: len(phases)].sum(), 1),
            count=len(volumes),
            mean_volume=volumes.mean() if len(volumes) else None,
        )
    return ScanScores(phases=summaries, seconds=time.perf_counter() - start_time, overlay=overlay)


def measure_ground_truth(data: StudyData) -> ScanScores | None:
    """Measure the particles in the scan's ground truth.

    Parameters
    ----------
    data
        The study's data.

    Returns
    -------
    ScanScores or None
        The statistics, or None if there is no ground truth.

    Raises
    ------
    InputError
        If the ground truth contains a value that is not a label.
    """
    section, phases = data.scan_labels, data.dataset.phases
    if section is None:
        return None

    def validate_labels(image: Array) -> Labels:
        is_valid = np.isin(image, [*range(len(phases)), OUTSIDE_LABEL])
        if not is_valid.all():
            valid_labels = ", ".join(f"{label} {name}" for label, name in enumerate(phases))
            cause = f"contains the value {image[~is_valid][0]}, which is not a label"
            raise InputError(cause, section.path, f"Use {valid_labels}, {OUTSIDE_LABEL} outside")
        return image.astype(np.uint8)

    return measure_scan(section, map(validate_labels, section.open_scan()), phases)


def compute_preview_stride(shape: tuple[int, ...]) -> int:
    """Compute the subsampling stride that fits a slice into `MAX_PREVIEW_SIZE_PX`.

    Parameters
    ----------
    shape
        A shape that ends with (rows, columns).

    Returns
    -------
    int
        The stride in pixels, for both axes.

    Examples
    --------
    >>> compute_preview_stride((5000, 300, 800)), compute_preview_stride((300, 801))
    (1, 2)
    """
    return math.ceil(max(shape[-2:]) / MAX_PREVIEW_SIZE_PX)
