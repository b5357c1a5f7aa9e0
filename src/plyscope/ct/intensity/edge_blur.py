"""Estimation of blur from phase boundaries. Texture cannot show it, since a scanner adds noise after blur."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from plyscope.core.schema import Record
from plyscope.ct.imaging.morphology import dilate_mask
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels

_KERNEL_RADIUS_PX = 6
_CANDIDATE_SIGMAS_PX = np.geomspace(0.3, 3, 48)
_MIN_EDGE_PIXELS, _MAX_EDGE_PIXELS = 1000, 12_000


class EdgeBlur(Record):
    """The sharpness of one phase's edges.

    Attributes
    ----------
    sigma_px
        The standard deviation of the Gaussian that best reproduces the image from its labels.
    boundary_fraction
        The fraction of the phase's pixels that lie on its boundary, which is high for small particles.
    """

    sigma_px: Annotated[float, Field(alias="blur")]
    boundary_fraction: Annotated[float, Field(alias="share")]


def estimate_edge_blur(images: Sequence[Array], labels: Sequence[Labels], phase: int) -> EdgeBlur | None:
    """Estimate the blur of a phase's edges.

    Parameters
    ----------
    images, labels
        Images of one scan, and their labels; (rows, columns) each.
    phase
        The phase's label.

    Returns
    -------
    EdgeBlur or None
        None if fewer than 1,000 pixels are near the phase's boundary.
    """
    radius, kernel_shape = _KERNEL_RADIUS_PX, (2 * _KERNEL_RADIUS_PX + 1,) * 2
    edge_positions, area, boundary_area = [], 0, 0
    for image_labels in labels:
        mask = image_labels == phase
        is_near_edge = dilate_mask(mask, 2) & dilate_mask(~mask, 3)
        is_near_edge &= ~dilate_mask(image_labels == OUTSIDE_LABEL, radius)
        edge_positions.append(np.argwhere(is_near_edge[radius:-radius, radius:-radius]))
        area += int(mask.sum())
        boundary_area += int((mask & dilate_mask(~mask, 1)).sum())
    if (edge_pixel_count := sum(map(len, edge_positions))) < _MIN_EDGE_PIXELS:
        return None
    intensities, neighborhoods = [], []
    for image, image_labels, positions in zip(images, labels, edge_positions, strict=True):
        if len(positions):
            y, x = positions[:: 1 + edge_pixel_count // _MAX_EDGE_PIXELS].T
            intensities.append(image[y + radius, x + radius])
            neighborhoods.append(sliding_window_view(image_labels, kernel_shape)[y, x].reshape(len(y), -1))
    sigma_px = _fit_blur_sigma(np.concatenate(intensities), np.concatenate(neighborhoods))
    return EdgeBlur(sigma_px=sigma_px, boundary_fraction=boundary_area / area)


def _fit_blur_sigma(intensities: Array, neighborhoods: Array) -> float:
    """Fit sigma and one level per phase by least squares, given (pixels, kernel size) surrounding labels."""
    sigmas = _CANDIDATE_SIGMAS_PX
    kernels_1d = np.exp(-0.5 * (np.arange(-_KERNEL_RADIUS_PX, _KERNEL_RADIUS_PX + 1) / sigmas[:, None]) ** 2)
    kernels_1d /= kernels_1d.sum(axis=1, keepdims=True)
    kernels = (kernels_1d[:, :, None] * kernels_1d[:, None]).reshape(len(sigmas), -1).astype(np.float32)
    phases = [label for label in range(neighborhoods.max() + 1) if (neighborhoods == label).any()]
    fractions = np.stack([kernels @ (neighborhoods == label).T.astype(np.float32) for label in phases], 1)
    moments = fractions @ (intensities - intensities.mean(dtype=float))
    levels = np.linalg.pinv(fractions.astype(float) @ fractions.mT) @ moments[..., None]
    explained_variance = (levels[..., 0] * moments).sum(axis=1)
    # Parabolic interpolation around the best candidate.
    best_index = int(np.clip(explained_variance.argmax(), 1, len(sigmas) - 2))
    left, center, right = explained_variance[best_index - 1 : best_index + 2]
    offset = (left - right) / (2 * (left - 2 * center + right) or np.inf)
    return float(np.interp(best_index + offset, np.arange(len(sigmas)), sigmas))
