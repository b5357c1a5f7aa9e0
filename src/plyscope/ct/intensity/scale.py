"""Estimation of a scan's intensity scale from its contrast phase, the air around it and its texture."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from plyscope.ct.intensity.sample_statistics import SampleStatistics
from plyscope.ct.intensity.statistics import IntensityReference, IntensityStatistics
from plyscope.ct.phases import is_porous, is_void

MAX_RELIABLE_ERROR = 0.1  # above it, the texture is unlike the training texture
_MIN_AIR_CONTRAST_RATIO = 0.5
_MIN_AIR_ERROR = 0.03
_MIN_TEXTURE_ERROR = 0.04
_NOISE_PER_PROPORTION = 2.0  # added noise raises the middle band about twice as much as it tilts the bands
_MAX_DISAGREEMENT = 2.5  # in standard errors


class ScaleEstimate(NamedTuple):
    """The natural logarithm of an intensity scale, and its standard error."""

    log_scale: float
    error: float


def estimate_scale(
    sample: SampleStatistics,
    reference: IntensityReference,
    phases: Sequence[str],
    air_intensity: float | None,
) -> ScaleEstimate | None:
    """Estimate the difference in a scan's intensity that is 1 on the normalized scale.

    The air, or else the texture's amplitude, gives a prior that depends little on the labels. It is combined
    with the contrast phase's level by inverse-variance weighting.

    Parameters
    ----------
    sample
        The statistics of the scan.
    reference
        The statistics of the training patches.
    phases
        The phase names, in label order.
    air_intensity
        The intensity around the specimen, if the scan shows it.

    Returns
    -------
    ScaleEstimate or None
        None if the scan has neither air, texture nor the contrast phase.
    """
    anchors, training = reference.anchors, reference.statistics
    level, prior = sample.median.levels[anchors.reference], None
    if level is None:
        return None
    if air_intensity is not None and air_intensity < level and is_void(phases[anchors.contrast]):
        # Air is at least as dark as the training voids' level, and at most as their minimum without noise.
        noise_depth = 3 * training.bands[-1] if training.bands else 0
        half_range = math.log(max(training.minimum_depth - noise_depth, 1)) / 2
        prior = ScaleEstimate(
            math.log(level - air_intensity) - half_range, math.hypot(half_range, _MIN_AIR_ERROR)
        )
    texture = _estimate_from_texture(sample.median, training)
    # What is far too light for air, around material with the training texture, is resin or a dry zone.
    if not prior or (
        texture
        and texture.error <= MAX_RELIABLE_ERROR
        and prior.log_scale < texture.log_scale + math.log(_MIN_AIR_CONTRAST_RATIO)
    ):
        prior = texture
    measured = _estimate_from_contrast(sample, reference)
    if not (prior and measured):
        return prior or measured
    combined_error = math.hypot(prior.error, measured.error)
    disagreement = (measured.log_scale - prior.log_scale) / combined_error
    if abs(disagreement) > _MAX_DISAGREEMENT:
        # Nothing is darker than a void. What is too light for one may be a dark dry area, and taking it for
        # a void would raise the gain until material is labelled as dry.
        has_dry_phase = any(is_porous(name) and not is_void(name) for name in phases)
        return prior if disagreement < 0 and has_dry_phase else measured
    weight = (prior.error / combined_error) ** 2
    return ScaleEstimate(
        prior.log_scale + weight * (measured.log_scale - prior.log_scale),
        max(abs(disagreement), 1) * prior.error * measured.error / combined_error,
    )


def _estimate_from_texture(
    measured: IntensityStatistics, training: IntensityStatistics
) -> ScaleEstimate | None:
    """Compare the middle bands, which are the least sensitive to white noise and to cupping.

    Noise would be mistaken for gain. It also changes the bands' proportions, which gain does not, so that
    change determines the error.
    """
    if not (measured.bands and training.bands):
        return None
    fine, middle, coarse = (math.log(a / b) for a, b in zip(measured.bands, training.bands, strict=True))
    return ScaleEstimate(middle, math.hypot(_NOISE_PER_PROPORTION * (fine - coarse), _MIN_TEXTURE_ERROR))


def _estimate_from_contrast(sample: SampleStatistics, reference: IntensityReference) -> ScaleEstimate | None:
    contrast, expected_contrast = (
        _compute_contrast(statistics, reference) for statistics in (sample.median, reference.statistics)
    )
    if contrast * expected_contrast <= 0:
        return None
    return ScaleEstimate(math.log(contrast / expected_contrast), sample.contrast_error / abs(contrast))


def _compute_contrast(statistics: IntensityStatistics, reference: IntensityReference) -> float:
    """Return the difference between the anchor phases' levels, or 0 if one is missing."""
    first, second = (statistics.levels[i] for i in (reference.anchors.reference, reference.anchors.contrast))
    return 0.0 if first is None or second is None else second - first
