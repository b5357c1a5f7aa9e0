"""Data augmentation: new profiles of a class, assembled from its training profiles.

The automaton is fast enough to simulate the exact DIC curve of each new profile.
"""

import numpy as np

from plyscope.tape.types import FloatArray, IntArray

_LOG_GAIN_STD = 0.1
_CROSSFADE_POINTS = 8
_SEGMENT_COUNT = 4
_OUTLIER_THRESHOLD_STDS = 3.5


def recombine_profiles(
    roughness: FloatArray, labels: IntArray, profile_count: int, rng: np.random.Generator
) -> tuple[FloatArray, IntArray]:
    """Generate profiles by crossfading random segments of one class, and applying a random gain.

    The profiles of one specimen are near duplicates, so without this a network memorizes specimens instead
    of learning classes.

    Parameters
    ----------
    roughness
        The micro-roughness of the training windows, of shape (windows, points), in µm.
    labels
        Their class indices, of shape (windows,).
    profile_count
        The number of profiles to generate. They cycle through the classes in `labels`.
    rng
        The random generator.

    Returns
    -------
    roughness
        Shape (profile_count, points), in µm.
    labels
        Shape (profile_count,).
    """
    point_count = roughness.shape[1]
    unique_labels, class_sizes = np.unique(labels, return_counts=True)
    class_indices = np.arange(profile_count) % len(unique_labels)
    rows_by_class = np.argsort(labels, kind="stable")
    class_offsets = np.cumsum(class_sizes) - class_sizes
    segment_length = -(-point_count // _SEGMENT_COUNT) + _CROSSFADE_POINTS
    segments = np.lib.stride_tricks.sliding_window_view(roughness, segment_length, axis=1)
    # An equal-power crossfade keeps the variance constant across a joint.
    fade_in = np.sin(np.pi / 2 * (np.arange(_CROSSFADE_POINTS) + 0.5) / _CROSSFADE_POINTS)
    envelope = np.concatenate([fade_in, np.ones(segment_length - 2 * _CROSSFADE_POINTS), fade_in[::-1]])
    heights = np.zeros((profile_count, point_count + segment_length))
    for segment_index in range(_SEGMENT_COUNT):
        rows = rows_by_class[class_offsets[class_indices] + rng.integers(class_sizes[class_indices])]
        source_starts = rng.integers(segments.shape[1], size=profile_count)
        start = segment_index * (segment_length - _CROSSFADE_POINTS)
        heights[:, start : start + segment_length] += envelope * segments[rows, source_starts]
    gain = np.exp(_LOG_GAIN_STD * rng.standard_normal((profile_count, 1)))
    margin = _CROSSFADE_POINTS // 2
    return gain * heights[:, margin : margin + point_count], unique_labels[class_indices]


def inject_outliers(roughness: FloatArray, source_roughness: FloatArray, rng: np.random.Generator) -> None:
    """Add the outliers of random profiles of any class to half of the profiles, shifted and rescaled.

    Stray fibers and gaps are too rare to be evenly represented in each class, so a network would learn
    them as class features.

    Parameters
    ----------
    roughness
        Shape (profiles, points), in µm. It is modified in place.
    source_roughness
        The profiles whose outliers are copied, of shape (windows, points), in µm.
    rng
        The random generator.
    """
    modified_count = len(roughness) // 2
    sources = source_roughness[rng.integers(len(source_roughness), size=modified_count)]
    thresholds = _OUTLIER_THRESHOLD_STDS * sources.std(axis=1, keepdims=True)
    outliers = np.where(np.abs(sources) > thresholds, sources, 0) * rng.uniform(0.3, 1.5, (modified_count, 1))
    rows = rng.permutation(len(roughness))[:modified_count]
    roughness[rows] += np.roll(outliers, rng.integers(roughness.shape[1]), axis=1)
