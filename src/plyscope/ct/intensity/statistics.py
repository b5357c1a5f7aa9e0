"""Intensity and texture statistics of labelled images."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from plyscope.core.schema import Record
from plyscope.ct.imaging.filters import smooth_image
from plyscope.ct.imaging.morphology import compute_interior_mask
from plyscope.ct.intensity.anchors import MIN_SAMPLE_PIXELS, IntensityAnchors, estimate_phase_levels
from plyscope.ct.intensity.edge_blur import EdgeBlur
from plyscope.ct.intensity.transform import IntensityTransform
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, Mask

PIXEL_STRIDE = 3  # neighbouring pixels are correlated, so they add little to a statistic
_BLOCK_SIZE_PX = 64
_BAND_SIGMAS_PX = (1.0, 2.0, 4.0)
_MAD_TO_STANDARD_DEVIATION = 1.4826


class IntensityStatistics(Record):
    """Statistics of labelled images, in the images' intensity unit unless stated otherwise.

    Attributes
    ----------
    levels
        Each phase's intensity; None if it has too few pixels.
    bands
        The reference phase's robust standard deviation in three difference-of-Gaussians bands, from fine
        to coarse. None if it has too few pixels or no texture; the fields below then have their defaults.
    tails
        The 0.2% and 99.8% quantiles of the coarsest band, as absolute values in its standard deviations.
    nonuniformity
        The range of the reference phase's local level, as cupping causes.
    minimum_depth
        The reference phase's level minus the minimum intensity.
    reference_fraction
        The reference phase's fraction of the labelled pixels, from 0 to 1.
    edge_blur
        Of the contrast phase. `compute_intensity_statistics` leaves it out, as it is slow to estimate.
    """

    levels: list[float | None]
    bands: list[float] | None
    tails: list[float] | None
    nonuniformity: Annotated[float, Field(alias="unevenness")] = 0.0
    minimum_depth: Annotated[float, Field(alias="floor")] = 0.0
    reference_fraction: Annotated[float, Field(alias="share")] = 0.0
    edge_blur: Annotated[EdgeBlur | None, Field(alias="edges")] = None

    def apply_transform(self, transform: IntensityTransform) -> Self:
        """Convert the statistics to another intensity scale.

        Parameters
        ----------
        transform
            The transform to that scale. Its clipping is ignored.

        Returns
        -------
        IntensityStatistics
            A converted copy.
        """
        offset, scale = transform.offset, transform.scale
        return self.model_copy(
            update={
                "levels": [None if level is None else (level - offset) / scale for level in self.levels],
                "bands": self.bands and [band / scale for band in self.bands],
                "nonuniformity": self.nonuniformity / scale,
                "minimum_depth": self.minimum_depth / scale,
            }
        )


class IntensityReference(Record):
    """What a bundle stores about its training patches, on the normalized scale.

    Attributes
    ----------
    anchors
        The definition of the scale.
    statistics
        Of the patches, with the labels that the network predicts.
    peak, peak_width
        The position and half-width of the material's histogram peak.
    """

    anchors: IntensityAnchors
    statistics: Annotated[IntensityStatistics, Field(alias="appearance")]
    peak: float
    peak_width: float


def estimate_minimum_intensity(images: Sequence[Array], masks: Sequence[Mask]) -> float:
    """Estimate the lowest intensity, robustly. If there are voids it is that of air, whatever their fraction.

    Parameters
    ----------
    images, masks
        Images of one scan, and where each shows the specimen; (rows, columns) each.

    Returns
    -------
    float
        The 0.05% quantile of the smoothed images in the interior of the masks; 0 if that is empty.
    """
    values = [
        smooth_image(image, 1.5)[compute_interior_mask(mask, 3)]
        for image, mask in zip(images, masks, strict=True)
    ]
    return float(np.quantile(np.concatenate(values), 0.0005)) if any(map(len, values)) else 0.0


def compute_intensity_statistics(
    images: Sequence[Array], labels: Sequence[Labels], phase_count: int, anchors: IntensityAnchors
) -> IntensityStatistics:
    """Compute the pooled statistics of images of one scan.

    Parameters
    ----------
    images, labels
        The images and their labels, (rows, columns) each. Pixels with `OUTSIDE_LABEL` are ignored.
    phase_count
        The number of phases, including the background.
    anchors
        The model's anchors.

    Returns
    -------
    IntensityStatistics
        The statistics, without `edge_blur`.
    """
    levels = estimate_phase_levels([smooth_image(image) for image in images], labels, phase_count, anchors)
    reference_level = levels[anchors.reference] or 0.0
    contrast = abs((levels[anchors.contrast] or np.inf) - reference_level)
    image_bands, local_levels = [], []
    for image, image_labels in zip(images, labels, strict=True):
        interior = compute_interior_mask(image_labels == anchors.reference, anchors.depth)
        centered = (image - np.float64(reference_level)).astype(np.float32) * interior
        # This excludes inclusions and other minerals.
        is_homogeneous = interior & (np.abs(smooth_image(centered, 2)) < 0.25 * contrast)
        local_levels += _compute_block_means(centered * is_homogeneous, is_homogeneous)
        image_bands.append(_decompose_into_bands(centered, interior))
    bands = [np.concatenate(band) for band in zip(*image_bands, strict=True)]
    if PIXEL_STRIDE * len(bands[0]) < MIN_SAMPLE_PIXELS:
        return IntensityStatistics(levels=levels, bands=None, tails=None)
    deviations = [_MAD_TO_STANDARD_DEVIATION * float(np.median(np.abs(band))) for band in bands]
    if min(deviations) <= 0:
        return IntensityStatistics(levels=levels, bands=None, tails=None)
    tails = np.abs(np.quantile(bands[-1], [0.002, 0.998])) / deviations[-1]
    minimum = estimate_minimum_intensity(images, [image_labels != OUTSIDE_LABEL for image_labels in labels])
    label_counts = np.sum(
        [np.bincount(image_labels[::2, ::2].ravel(), minlength=256) for image_labels in labels], axis=0
    )
    return IntensityStatistics(
        levels=levels,
        bands=deviations,
        tails=tails.tolist(),
        nonuniformity=float(np.ptp(np.quantile(local_levels or [0], [0.03, 0.97]))),
        minimum_depth=reference_level - minimum,
        reference_fraction=label_counts[anchors.reference] / max(label_counts[:phase_count].sum(), 1),
    )


def _decompose_into_bands(image: Array, mask: Mask) -> list[Array]:
    """Return each difference-of-Gaussians band at some pixels of `mask`, outside which `image` is 0."""
    indices, weights = np.flatnonzero(mask)[::PIXEL_STRIDE], mask.astype(np.float32)
    bands, finer = [], image.take(indices)
    for sigma in _BAND_SIGMAS_PX:
        # Normalized convolution, so that other phases do not contribute.
        coarser = smooth_image(image, sigma).take(indices) / smooth_image(weights, sigma).take(indices)
        bands.append(finer - coarser)
        finer = coarser
    return bands


def _compute_block_means(image: Array, mask: Mask) -> list[float]:
    """Return the masked mean of each block that `mask` fills by over a quarter. `image` is 0 outside it."""
    row_starts, column_starts = (np.arange(0, size, _BLOCK_SIZE_PX) for size in mask.shape)
    sums, counts = (
        np.add.reduceat(np.add.reduceat(array, row_starts, 0, float), column_starts, 1)
        for array in (image, mask)
    )
    return list((sums / np.maximum(counts, 1))[counts > _BLOCK_SIZE_PX**2 / 4])
