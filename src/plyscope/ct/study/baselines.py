"""Thresholding baselines for the networks. All of them work on normalized intensities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from plyscope.ct.datasets.patch import Patch
from plyscope.ct.metrics.confusion import compute_mcc
from plyscope.ct.types import Array, Labels

_BIN_COUNT = 512
_SMOOTHING_SIGMA_BINS = 4  # enough to remove the empty bins that 8-bit quantization causes


@dataclass(frozen=True)
class ThresholdClassifier:
    """A lookup table from intensity intervals to phase labels.

    Attributes
    ----------
    bin_edges
        The boundaries between the intervals, in ascending order, with shape (intervals - 1,).
    bin_labels
        The label of each interval, with shape (intervals,).

    Examples
    --------
    >>> ThresholdClassifier(np.array([0.5]), np.array([1, 0], np.uint8))(np.array([0.2, 0.9])).tolist()
    [1, 0]
    """

    bin_edges: Array
    bin_labels: Labels

    def __call__(self, image: Array) -> Labels:
        """Return the label of each pixel of `image`, which may have any shape."""
        return self.bin_labels[np.digitize(image, self.bin_edges)]


def fit_baselines(patches: Sequence[Patch], phase_count: int) -> dict[str, ThresholdClassifier]:
    """Fit three thresholding methods to annotated patches.

    "ISO-50%" separates each phase from the most frequent one midway between their histogram peaks, and
    "local minimum" at the minimum of the total histogram between those peaks. Both use the labels only to
    assign the peaks to phases. "best grey band" gives each phase the interval with the highest MCC.

    Parameters
    ----------
    patches
        The training patches.
    phase_count
        The number of phases, including the background.

    Returns
    -------
    dict
        The classifier of each method, by the name that the study's outputs use.
    """
    intensities = np.concatenate([patch.image.ravel() for patch in patches])
    labels = np.concatenate([patch.labels.ravel() for patch in patches])
    edges = np.histogram_bin_edges(intensities, _BIN_COUNT)
    counts = np.array([np.histogram(intensities[labels == label], edges)[0] for label in range(phase_count)])
    # Clipped intensities accumulate in the first and last bins, which must not count as peaks.
    unclipped_counts = np.pad(counts[:, 1:-1], ((0, 0), (1, 1))) + 1e-9 * counts
    density = ndimage.gaussian_filter1d(unclipped_counts, _SMOOTHING_SIGMA_BINS, axis=1, mode="constant")
    peaks, majority_label = density.argmax(axis=1), int(counts.sum(axis=1).argmax())

    midpoint_table, minimum_table = np.full((2, _BIN_COUNT), majority_label, np.uint8)
    distances = np.abs(peaks - peaks[majority_label])
    for label in np.argsort(distances):  # a more distant phase overwrites the outer bins of a nearer one
        if distances[label]:
            low, high = sorted((peaks[label], peaks[majority_label]))
            total_density = density.sum(axis=0)[low : high + 1]
            minimum_bin = low + int(np.median(np.flatnonzero(total_density == total_density.min())))
            for table, threshold in ((midpoint_table, (low + high + 1) // 2), (minimum_table, minimum_bin)):
                table[np.s_[:threshold] if peaks[label] == low else np.s_[threshold:]] = label
    tables = {
        "ISO-50%": midpoint_table,
        "local minimum": minimum_table,
        "best grey band": _fit_optimal_bands(counts),
    }
    return {name: ThresholdClassifier(edges[1:-1], table) for name, table in tables.items()}


def _fit_optimal_bands(counts: Array) -> Labels:
    """Give each phase the interval with the highest MCC. A contested bin goes to its more frequent phase."""
    cumulative = np.pad(counts.cumsum(axis=1), ((0, 0), (1, 0)))
    band_counts = np.maximum(cumulative[:, None, :] - cumulative[:, :, None], 0)  # (phase, start, stop)
    priorities = np.zeros(counts.shape)
    priorities[0] = 0.5
    for label in range(1, len(counts)):
        scores = compute_mcc(band_counts[label], band_counts.sum(axis=0), counts[label].sum(), counts.sum())
        start, stop = np.unravel_index(scores.argmax(), scores.shape)
        priorities[label, start:stop] = 1 + counts[label, start:stop]
    return np.asarray(priorities.argmax(axis=0), np.uint8)
