"""Sampling of an image along lines and circles.

A path runs through the pixel (`y`, `x`) in the direction `angle`, in radians from the x axis towards the y
axis. Its `curvature` is one over its radius in pixels, or 0 for a line.
"""

import math

import numba
import numpy as np

from plyscope.ct.types import Array, Mask

_SEGMENT_LENGTH_PX = 16
_MIN_SEGMENT_COUNT = 2
_MIN_SEGMENT_DEPTH = 0.06  # as a fraction of the contrast
_MAX_DEPTH = 0.5  # so that a void does not attract the darkest path
_MAX_BAND_SAMPLES = 400


@numba.njit(cache=True, nogil=True)
def score_path(
    values: Array, is_material: Mask, y: int, x: int, angle: float, curvature: float, depths: Array
) -> tuple[float, int]:
    """Measure the darkness of a path, in segments of 16 specimen pixels.

    Parameters
    ----------
    values, is_material
        The (rows, columns) residuals, and the specimen.
    y, x, angle, curvature
        The path.
    depths
        Receives the negated mean of each segment; at least (rows + columns,).

    Returns
    -------
    score, segment_count
        The summed depth over the root of the length. Both are 0 unless 7 of 8 segments are dark.
    """
    darkness, length, segment_count, bright_count, total, count = 0.0, 0, 0, 0, 0.0, 0
    max_distance = _compute_max_distance(values.shape, curvature)
    for direction in (1, -1):
        step, turn = (
            direction * np.exp(1j * (angle + direction * curvature / 2)),
            np.exp(1j * direction * curvature),
        )
        position = complex(x + 0.5, y + 0.5)
        for _ in range(max_distance):
            if 0 <= position.imag < values.shape[0] and 0 <= position.real < values.shape[1]:
                row, column = int(position.imag), int(position.real)
                darkness, length = darkness - max(values[row, column], -_MAX_DEPTH), length + 1
                if is_material[row, column]:
                    total, count = total + values[row, column], count + 1
            elif not curvature:
                break
            if count == _SEGMENT_LENGTH_PX:
                depths[segment_count] = -total / count
                bright_count += depths[segment_count] < _MIN_SEGMENT_DEPTH
                segment_count, total, count = segment_count + 1, 0.0, 0
                if bright_count > 1 + segment_count // 6:
                    return 0.0, 0
            position, step = position + step, step * turn
    if segment_count < _MIN_SEGMENT_COUNT or bright_count > segment_count // 8:
        return 0.0, 0
    return darkness / math.sqrt(length), segment_count


@numba.njit(cache=True, nogil=True)
def find_darkest_path(
    values: Array, is_material: Mask, y: int, x: int, angles: Array, curvatures: Array
) -> int:
    """Return the index in `angles` and `curvatures` with the best `score_path`; -1 if none is positive."""
    best_score, best_index, depths = 0.0, -1, np.empty(values.shape[0] + values.shape[1])
    for index in range(len(angles)):
        score = score_path(values, is_material, y, x, angles[index], curvatures[index], depths)[0]
        if score > best_score:
            best_score, best_index = score, index
    return best_index


def locate_band(
    shape: tuple[int, ...], y: int, x: int, angle: float, curvature: float, radius: int
) -> tuple[Array, Array]:
    """Locate the pixels along a path, and along its parallels.

    Parameters
    ----------
    shape
        The image's (rows, columns).
    y, x, angle, curvature
        The path.
    radius
        The largest offset from the path, in pixels.

    Returns
    -------
    rows, columns
        (2 * radius + 1, samples) indices, by offset and by distance along the path; -1 outside the image.
    """
    max_distance = _compute_max_distance(shape, curvature)
    distances = np.arange(-max_distance, max_distance)
    directions = np.exp(1j * (angle + curvature * distances))
    chords = distances * np.sinc(curvature * distances / (2 * np.pi))
    points = complex(x + 0.5, y + 0.5) + chords * np.exp(1j * (angle + curvature * distances / 2))
    inside = np.flatnonzero(_is_inside(points, shape))
    inside = inside[:: -(-len(inside) // _MAX_BAND_SAMPLES)]
    points = points[inside] + 1j * directions[inside] * np.arange(-radius, radius + 1)[:, None]
    points[~_is_inside(points, shape)] = -1 - 1j
    return points.imag.astype(int), points.real.astype(int)


def _is_inside(points: Array, shape: tuple[int, ...]) -> Mask:
    return np.asarray(
        (points.imag >= 0) & (points.imag < shape[0]) & (points.real >= 0) & (points.real < shape[1])
    )


@numba.njit(cache=True, nogil=True)
def _compute_max_distance(shape: tuple[int, ...], curvature: float) -> int:
    """Return a distance along a path, in each direction, that covers its part in the image."""
    return int(min(math.pi / max(curvature, 1e-9), shape[0] + shape[1]))
