"""The convex hull of the specimen's surface, and the planes of its faces. All lengths are in cells."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import ndimage

from plyscope.ct.specimen.surface import Surface
from plyscope.ct.types import Array, Mask

FACE_TOLERANCE = 0.55  # a point within this distance of a plane touches it
_MAX_PLANE_COUNT, _PLANE_BATCH_SIZE = 1000, 100
_NORMAL_RESOLUTION = 0.01
_MIN_FACE_COSINE = 0.985  # the normals of a face are within 10° of its plane's
_MAX_FACE_TILT = 0.05  # in radians, between the plane's normal and their mean
_MIN_FACE_WIDTH = 2.7  # an edge turns by 20° within a smaller width
_MAX_FLAT_SPREAD = 0.015  # an edge has more
_MAX_SPANNED_DEPTH = 3.5
# A rough face has points both above and below the centroid of their surroundings. A curved face, or the wall
# of one cavity, has only one kind. A cavity is several times as deep as the roughness.
_ROUGHNESS_BLOCK_SIZE, _ROUGHNESS_BLOCK_COUNT = 3, 5
_MIN_ROUGH_FACE_RADIUS = 8.0  # on a smaller face, one cavity and its edges would pass for roughness
_DEPTH_TO_ROUGHNESS_RATIO = 9.0
_CAVITY_DEPTH_RANGE = 0.33, 2.5


@dataclass(frozen=True)
class ConvexRegion:
    """The points x with ``normals @ x <= offsets``, or all others if it `is_complement`.

    Without any plane it is all of space.
    """

    normals: Array
    offsets: Array
    is_complement: bool = False

    def compute_depths(self, positions: Array) -> Array:
        """Return the depth in the region of each of the (count, 3) `positions`. Below -2 it is a bound."""
        min_depth = -np.inf if self.is_complement else -2.0
        depths = _compute_depths(
            positions.astype(np.float32, order="C"), self.normals.T.copy(), self.offsets, min_depth
        )
        return np.asarray(-depths if self.is_complement else depths)

    def compute_cell_depths(self, cells: Mask) -> Array:
        """Return the depth of each of `cells` in an array of the grid's shape, with NaN elsewhere."""
        depths = np.full(cells.shape, np.nan, np.float32)
        depths[cells] = self.compute_depths(np.argwhere(cells))
        return depths


def fit_hull(surface: Surface, is_full: Mask) -> ConvexRegion:
    """Bound a body by those tangent planes of its surface that have all of its material behind them.

    Parameters
    ----------
    surface
        The body's surface, which leaves out where the scan's border cuts it.
    is_full
        The cells that its material fills. They stand in for the surface at the border.

    Returns
    -------
    ConvexRegion
        A region that is close to the convex hull, and open where the scan's border cuts the body.
    """
    surface = surface[surface.is_solid]
    z, y = np.nonzero(is_full.any(axis=2))
    first_x, last_x = is_full[z, y].argmax(axis=1), is_full.shape[2] - 1 - is_full[z, y, ::-1].argmax(axis=1)
    row_ends = np.concatenate([np.column_stack([z, y, first_x]), np.column_stack([z, y, last_x])])
    is_at_border = ((row_ends <= 1) | (row_ends >= np.array(is_full.shape) - 2)).any(axis=1)
    positions = np.concatenate([surface.positions, row_ends[is_at_border]]).astype(np.float32)
    tangents = surface[: 2 * _MAX_PLANE_COUNT]
    normals = tangents.normals.astype(np.float32)
    offsets = -_compute_depths(normals, positions.T.copy(), np.zeros(len(positions), np.float32), -np.inf)
    shifts = offsets - (tangents.positions * normals).sum(axis=1)
    # Of the planes with nearly the same normal, only the tightest is kept.
    order = np.argsort(shifts)[: np.count_nonzero(shifts <= FACE_TOLERANCE)]
    first_indices = np.unique(np.rint(normals[order] / _NORMAL_RESOLUTION) + 0, True, axis=0)[1]
    selected = np.sort(order[first_indices])[:_MAX_PLANE_COUNT]
    return ConvexRegion(normals[selected], offsets[selected])


def find_deep_points(surface: Surface, depths: Array) -> Mask:
    """Find the points that lie deeper than the roughness of their face explains.

    Parameters
    ----------
    surface
        The points. Those whose normals are nearest to the same axis direction count as one face.
    depths
        Each point's depth below the ideal surface.

    Returns
    -------
    Mask
        One flag per point.
    """
    if not len(surface):
        return np.zeros(len(surface), bool)
    face_indices = surface.face_indices
    index = (face_indices, *(surface.positions // _ROUGHNESS_BLOCK_SIZE).astype(int).clip(0).T)
    sums = np.zeros((*(indices.max() + 1 for indices in index), 4))
    np.add.at(sums, index, np.column_stack([surface.positions, np.ones(len(surface))]))
    sums = ndimage.uniform_filter(sums, _ROUGHNESS_BLOCK_COUNT, mode="constant", axes=(1, 2, 3))[index]
    heights = ((surface.positions - sums[:, :3] / sums[:, 3:]) * surface.normals).sum(axis=1)
    roughness = np.zeros(6)
    for face_index in np.unique(face_indices):
        on_face = face_indices == face_index
        if np.linalg.norm(surface.positions[on_face].std(axis=0)) > _MIN_ROUGH_FACE_RADIUS:
            low, high = np.quantile(heights[on_face], [0.3, 0.7])
            roughness[face_index] = min(high, -low)
    return np.asarray(
        depths > np.clip(_DEPTH_TO_ROUGHNESS_RATIO * roughness, *_CAVITY_DEPTH_RANGE)[face_indices]
    )


def select_face_planes(hull: ConvexRegion, surface: Surface, is_deep: Mask) -> ConvexRegion:
    """Keep the planes of a hull that touch a face of the surface, and not only its edges.

    The result extends each face across a cavity at its edge, so it holds a missing corner whole.

    Parameters
    ----------
    hull
        The result of `fit_hull`.
    surface
        Its surface.
    is_deep
        Which points lie in cavities.

    Returns
    -------
    ConvexRegion
        A region that contains `hull`.
    """
    if not len(hull.offsets):
        return hull
    positions, hull_depths = surface.positions, hull.compute_depths(surface.positions)
    products = (positions[:, :, None] * positions[:, None]).reshape(-1, 9)
    moments, is_face = np.column_stack([np.ones(len(surface)), positions, products, surface.normals]), []
    typical_spreads = np.asarray(ndimage.median(surface.normal_spreads, surface.face_indices, range(6)))
    is_flat = (
        surface.normal_spreads <= np.maximum(2 * typical_spreads, _MAX_FLAT_SPREAD)[surface.face_indices]
    )
    is_thin_stack = np.ptp(positions[:, 0]) < 3 * _MIN_FACE_WIDTH
    for start in range(0, len(hull.offsets), _PLANE_BATCH_SIZE):
        normals, offsets = (
            values[start : start + _PLANE_BATCH_SIZE] for values in (hull.normals, hull.offsets)
        )
        depths = offsets[:, None] - normals @ positions.T
        is_near = (normals @ surface.normals.T > _MIN_FACE_COSINE) & (depths < _MAX_SPANNED_DEPTH)
        is_touching = is_near & is_flat & ~is_deep & (depths <= hull_depths + FACE_TOLERANCE)
        counts, covariances, mean_normals = _summarize_points(is_touching, moments)
        # A plane across a shallow cavity touches its two ends, and most of the wall lies between them.
        deep_counts, deep_covariances, _ = _summarize_points(is_near & is_deep, moments)
        is_at_ends = ((covariances - 1.5 * deep_covariances).diagonal(0, 1, 2) > 0).any(axis=1)
        is_spanning = (deep_counts > counts) & is_at_ends
        covariances[:, 0, 0] += is_thin_stack * (1 - normals[:, 0] ** 2) * _MIN_FACE_WIDTH**2
        is_wide = 12 * np.linalg.eigvalsh(covariances)[:, 1] >= _MIN_FACE_WIDTH**2
        is_parallel = np.linalg.norm(np.cross(mean_normals, normals), axis=1) < _MAX_FACE_TILT
        is_face.append(is_wide & is_parallel & ~is_spanning)
    return ConvexRegion(hull.normals[np.concatenate(is_face)], hull.offsets[np.concatenate(is_face)])


def _summarize_points(selections: Mask, moments: Array) -> tuple[Array, Array, Array]:
    """Return the count, the covariance of the positions and the mean normal of each row's points."""
    sums = selections @ moments
    centroids, products, normals = np.split(sums[:, 1:] / np.maximum(sums[:, :1], 1), [3, 12], axis=1)
    return sums[:, 0], products.reshape(-1, 3, 3) - centroids[:, :, None] * centroids[:, None], normals


@numba.njit(cache=True, nogil=True, fastmath={"nnan", "nsz", "reassoc", "contract"})
def _compute_depths(positions: Array, normals: Array, offsets: Array, min_depth: float) -> Array:
    normal_z, normal_y, normal_x = normals[0], normals[1], normals[2]
    depths, block_size = np.empty(len(positions), np.float32), 64
    block_depths = np.empty(block_size, np.float32)
    for index in range(len(positions)):
        z, y, x = positions[index]
        block_depths[:] = np.inf
        for start in range(0, len(offsets), block_size):
            offset, nz, ny, nx = offsets[start:], normal_z[start:], normal_y[start:], normal_x[start:]
            for i in range(min(block_size, len(offset))):
                block_depths[i] = min(block_depths[i], offset[i] - nz[i] * z - ny[i] * y - nx[i] * x)
            if start == 0 and block_depths.min() < min_depth:
                break
        depths[index] = block_depths.min()
    return depths
