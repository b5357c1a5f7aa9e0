"""Estimation of the center of ring artifacts."""

import numba
import numpy as np
from scipy import ndimage

from plyscope.ct.types import Array

_BLOCK_SIZE_PX = 8
_MAX_VOTER_COUNT = 1500
_VOTE_GRID_SIZE = 160  # cells across twice the image's size
_CANDIDATE_COUNT = 3
_STRONG_FRACTION, _MAX_SAMPLE_SIZE = 0.05, 3000  # of the pixels that the local search uses
_SEARCH_SCALES_PX = ((8.0, 2.0), (3.0, 1.0), (1.0, 0.7), (0.3, 0.7))  # the grid's step, and the bin width
_MAX_MOVES_PER_SCALE = 10


def estimate_ring_center(image: Array) -> tuple[float, float]:
    """Find the point about which an image is most nearly concentric.

    Blocks vote along their dominant gradient, as in a Hough transform. A local search from the best cells
    then maximizes the energy of the radial profile.

    Parameters
    ----------
    image
        (rows, columns) residuals, with a level of 0.

    Returns
    -------
    y, x
        The center, up to about half the image's size outside it. It is arbitrary if there are no rings.
    """
    middle = np.array(image.shape) / 2
    if min(image.shape) < 2 * _BLOCK_SIZE_PX:
        return float(middle[0]), float(middle[1])
    detail = image - ndimage.uniform_filter(image, 2 * _BLOCK_SIZE_PX - 1)
    strength = np.abs(ndimage.uniform_filter(detail, 3)).ravel()
    strongest = np.flatnonzero(strength >= np.quantile(strength[::7], 1 - _STRONG_FRACTION))
    indices = strongest[:: -(-len(strongest) // _MAX_SAMPLE_SIZE)]
    y, x = (coordinates.astype(np.float32) for coordinates in np.divmod(indices, image.shape[1]))
    values = detail.take(indices).astype(np.float32)
    results = [_refine_center(y, x, values, *candidate) for candidate in (middle, *_find_candidates(detail))]
    _, center_y, center_x = max(results)
    return center_y, center_x


def _find_candidates(detail: Array) -> list[Array]:
    """Return the (y, x) points at which the most gradient lines cross."""
    extent, (row_count, column_count) = (
        max(detail.shape),
        ((size - 1) // _BLOCK_SIZE_PX for size in detail.shape),
    )
    # With the gradient as a complex number, the sum of its squares gives the orientation and its strength.
    diagonal, antidiagonal = detail[1:, 1:] - detail[:-1, :-1], detail[1:, :-1] - detail[:-1, 1:]
    squares = np.square((diagonal - antidiagonal) + 1j * (diagonal + antidiagonal))
    blocks = squares[: row_count * _BLOCK_SIZE_PX, : column_count * _BLOCK_SIZE_PX]
    tensors = (
        blocks.reshape(row_count, _BLOCK_SIZE_PX, -1).sum(axis=1).reshape(-1, _BLOCK_SIZE_PX).sum(axis=1)
    )
    voters = np.argsort(-np.abs(tensors))[: min(_MAX_VOTER_COUNT, max(len(tensors) // 3, 1))]
    angles, cell_size = np.angle(tensors[voters]) / 2, 2 * extent / _VOTE_GRID_SIZE
    origin = np.array(detail.shape) / 2 - extent
    starts = (
        (np.array(np.divmod(voters, column_count)) + 0.5) * _BLOCK_SIZE_PX - origin[:, None]
    ) / cell_size
    steps = np.arange(-_VOTE_GRID_SIZE * 3 // 4, _VOTE_GRID_SIZE * 3 // 4)
    cells = (starts[..., None] + np.array([np.sin(angles), np.cos(angles)])[..., None] * steps).astype(int)
    is_inside = ((cells >= 0) & (cells < _VOTE_GRID_SIZE)).all(axis=0)
    flat_cells = (cells[0] * _VOTE_GRID_SIZE + cells[1])[is_inside]
    votes = np.bincount(flat_cells, minlength=_VOTE_GRID_SIZE**2).reshape(_VOTE_GRID_SIZE, -1)
    votes = ndimage.gaussian_filter(votes.astype(float), 1.2)
    peaks = np.argwhere(votes == ndimage.maximum_filter(votes, 9))
    strongest = np.argsort(-votes[tuple(peaks.T)], kind="stable")[:_CANDIDATE_COUNT]
    return list((peaks[strongest] + 0.5) * cell_size + origin)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _compute_radial_energy(
    y: Array, x: Array, values: Array, center_y: float, center_x: float, bin_width: float
) -> float:
    """Sum `values` by their distance from the center, and return the sum of the sums' squares."""
    radii, max_radius = np.empty(len(values), np.float32), np.float32(0)
    for index in range(len(values)):
        dy, dx = y[index] - np.float32(center_y), x[index] - np.float32(center_x)
        radii[index] = np.sqrt(dy * dy + dx * dx) * np.float32(1 / bin_width)
        max_radius = max(max_radius, radii[index])
    sums = np.zeros(int(max_radius) + 2)
    for index in range(len(values)):
        sums[int(radii[index])] += values[index]
    energy = 0.0
    for index in range(len(sums) - 1):
        energy += (sums[index] + sums[index + 1]) ** 2  # overlapping bins make it smooth in the center
    return energy


@numba.njit(cache=True, nogil=True)
def _refine_center(
    y: Array, x: Array, values: Array, center_y: float, center_x: float
) -> tuple[float, float, float]:
    """Move to the best point of ever finer 5 × 5 grids; return its radial energy, y and x."""
    best = 0.0
    for step, bin_width in _SEARCH_SCALES_PX:
        best = _compute_radial_energy(y, x, values, center_y, center_x, bin_width)
        for _ in range(_MAX_MOVES_PER_SCALE):
            start_y, start_x = center_y, center_x
            for dy in range(-2, 3):
                for dx in range(-2, 3):
                    trial_y, trial_x = start_y + dy * step, start_x + dx * step
                    energy = _compute_radial_energy(y, x, values, trial_y, trial_x, bin_width)
                    if energy > best:
                        best, center_y, center_x = energy, trial_y, trial_x
            if center_y == start_y and center_x == start_x:
                break
    return best, center_y, center_x
