"""The cavities that lie behind the planes of the specimen's faces, and which of them are plainly air.

All lengths are in cells.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from plyscope.ct.specimen.cells import (
    CellRegion,
    compute_distances,
    dilate_cells,
    find_regions,
    propagate_cells,
)
from plyscope.ct.specimen.faces import FACE_TOLERANCE, ConvexRegion, find_deep_points
from plyscope.ct.specimen.grid import DensityGrid
from plyscope.ct.specimen.surface import Surface, measure_thickness
from plyscope.ct.types import Array, Mask

_MIN_WALL_POINT_COUNT = 3
_RIM_WIDTH = 3
_MAX_RAY_COUNT = 600
_THICKNESS_TOLERANCE, _RELATIVE_THICKNESS_TOLERANCE = 0.3, 0.015
_MAX_THICKNESS_TO_HEIGHT_RATIO = 0.2
_MIN_LEG_FRACTION = 0.2  # of a bend's wall; a smaller leg is the riser of a step
_MIN_CONSTANT_FRACTION, _OUTLIER_FRACTION = 0.45, 0.03
_MIN_NORMAL_COSINE = -0.7  # walls that turn by more than 135° face each other


@dataclass(frozen=True)
class Concavity:
    """A cavity that breaks a face.

    Attributes
    ----------
    region
        Its cells, with those on its walls.
    fractions
        The fraction of each cell in the region's box that the cavity fills.
    faces
        The region that the unbroken faces would bound.
    is_through_hole
        Whether it has several separate openings, to the air or to the scan's border.
    is_open_to_air
        Whether air lies beyond an opening, and not only the scan's border.
    spans_stack
        Whether it reaches both the first and the last slice, so that its length along z is unknown.
    """

    region: CellRegion
    fractions: Array
    faces: ConvexRegion
    is_through_hole: bool
    is_open_to_air: bool
    spans_stack: bool

    @property
    def inscribed_radius(self) -> float:
        """The radius of the largest ball in the cavity."""
        mask = self.fractions > 0.5
        return float(compute_distances(~(mask[1:-1] if self.spans_stack else mask)).max())


class Hollow(NamedTuple):
    """The inner side of a bent or curved laminate: the `cells` along it, and the `faces` that bound it."""

    cells: Mask
    faces: ConvexRegion


def find_concavities(
    surface: Surface, is_deep: Mask, faces: ConvexRegion, occupancy: Array, space: Mask, grid: DensityGrid
) -> tuple[list[Concavity], list[Hollow]]:
    """Find the cavities between the deep points of a surface and the planes of its faces.

    Parameters
    ----------
    surface
        The surface of one piece.
    is_deep
        Which of its points lie in cavities.
    faces
        The planes of its faces.
    occupancy
        The fraction of each cell that the specimen fills.
    space
        The cells that may belong to a cavity.
    grid
        The grid of the cells.

    Returns
    -------
    concavities : list of Concavity
        The cavities that may be defects.
    hollows : list of Hollow
        The cavities that are air.
    """
    if not is_deep.any():
        return [], []
    concavities, hollows, in_scan = [], [], grid.cell_volumes > 0
    depths = faces.compute_cell_depths(space)
    for region, wall in _find_deep_regions(depths, surface[is_deep], in_scan):
        inner_faces = _fit_hollow(wall, surface[~is_deep], occupancy, grid.extent)
        if inner_faces is None:
            concavities.append(_describe_concavity(region, faces, depths, occupancy, in_scan))
            continue
        cells = dilate_cells(region.expand(space.shape), _RIM_WIDTH)
        hollows.append(Hollow(cells, inner_faces))
        pit_wall = wall[find_deep_points(wall, inner_faces.compute_depths(wall.positions))]
        pit_depths = inner_faces.compute_cell_depths(cells & (depths > 0))
        for pit, _ in _find_deep_regions(pit_depths, pit_wall, in_scan):
            concavities.append(_describe_concavity(pit, inner_faces, pit_depths, occupancy, in_scan))
    return [concavity for concavity in concavities if concavity.region.mask.any()], hollows


def _describe_concavity(
    region: CellRegion, faces: ConvexRegion, depths: Array, occupancy: Array, in_scan: Mask
) -> Concavity:
    slice_count = len(depths)
    depths, in_scan = depths[region.box], in_scan[region.box]
    # The shallow rim belongs to the cavity as well.
    mask = dilate_cells(propagate_cells(region.mask, depths > 0, _RIM_WIDTH)) & (depths > -0.5) & in_scan
    exterior = dilate_cells(region.mask, 2) & (depths <= 0)
    border = dilate_cells(region.mask) & ~in_scan & (depths > 0)
    return Concavity(
        CellRegion(region.box, mask),
        np.where(mask, np.clip(depths + 0.5, 0, 1) - occupancy[region.box], 0).clip(0),
        faces,
        is_through_hole=ndimage.label(exterior | border, np.ones((3, 3, 3)))[1] > 1,
        is_open_to_air=bool((exterior & in_scan).any()),
        spans_stack=len(mask) == slice_count and bool(mask[1].any() and mask[-2].any()),
    )


def _find_deep_regions(
    depths: Array, deep_points: Surface, in_scan: Mask
) -> Iterator[tuple[CellRegion, Surface]]:
    """Yield each connected region below a face, with the `deep_points` on its walls. NaN depths are solid."""
    wall_cells = np.zeros_like(in_scan)
    wall_cells[deep_points.cell_indices] = True
    if not wall_cells.any():
        return
    deep = ((depths > FACE_TOLERANCE) | (dilate_cells(wall_cells) & (depths > 0)) | wall_cells) & in_scan
    point_cells = np.transpose(deep_points.cell_indices)
    for region in find_regions(deep, _RIM_WIDTH + 1, wall_cells):
        offsets = point_cells - [bounds.start for bounds in region.box]
        is_on_wall = ((offsets >= 0) & (offsets < region.mask.shape)).all(axis=1)
        is_on_wall[is_on_wall] = dilate_cells(region.mask)[tuple(offsets[is_on_wall].T)]
        if is_on_wall.sum() >= _MIN_WALL_POINT_COUNT:
            yield region, deep_points[is_on_wall]


def _fit_hollow(wall: Surface, outer_faces: Surface, occupancy: Array, extent: Array) -> ConvexRegion | None:
    """Return the planes of `wall` if it is the inner side of a bend, behind which the thickness is constant.

    The two legs of the bend may differ in thickness.
    """
    sample = wall[wall.is_solid][:_MAX_RAY_COUNT]
    if len(sample) < _MIN_WALL_POINT_COUNT:
        return None
    thickness, is_truncated = measure_thickness(sample, occupancy, extent)
    deviations = sample.normals - sample.normals.mean(axis=0)
    is_first_leg = deviations @ np.linalg.svd(deviations, full_matrices=False)[2][0] > 0
    # Behind a dent the thickness varies as much as the wall's own height, however shallow it is.
    heights = sample.positions @ sample.normals.mean(axis=0)
    max_tolerance = _MAX_THICKNESS_TO_HEIGHT_RATIO * np.ptp(np.quantile(heights, [0.25, 0.75]))
    is_constant = np.zeros(len(sample), bool)
    for leg in (is_first_leg, ~is_first_leg):
        if leg.mean() < _MIN_LEG_FRACTION:
            return None
        nominal = np.median(thickness[leg])
        tolerance = min(_THICKNESS_TOLERANCE + _RELATIVE_THICKNESS_TOLERANCE * nominal, max_tolerance)
        is_constant[leg] = np.abs(thickness[leg] - nominal) <= tolerance
        if is_constant[leg].mean() < _MIN_CONSTANT_FRACTION:
            return None
    sound_wall = sample[is_constant | is_truncated]
    if np.quantile((sound_wall.normals @ sound_wall.normals.T).min(axis=1), 0.1) < _MIN_NORMAL_COSINE:
        return None
    # A few points of a pit may have the right thickness by chance, so each plane ignores the furthest ones.
    limits = np.quantile(-sound_wall.normals @ sample.positions[is_constant].T, 1 - _OUTLIER_FRACTION, axis=1)
    own_offsets = -(sound_wall.normals * sound_wall.positions).sum(axis=1)
    offsets, is_tangent = np.maximum(limits, own_offsets), limits - own_offsets <= FACE_TOLERANCE / 2
    hollow = ConvexRegion(
        -sound_wall.normals[is_tangent].astype(np.float32),
        offsets[is_tangent].astype(np.float32),
        is_complement=True,
    )
    # The floor of a flat pit has a constant thickness too, but the face around the pit rises above it.
    intrusion_count = np.count_nonzero(hollow.compute_depths(outer_faces.positions) < -FACE_TOLERANCE)
    return hollow if intrusion_count <= 0.02 * len(wall) else None
