"""The account of every cell of a scan as specimen, air or ambiguous."""

import math
from collections.abc import Iterable

import numpy as np
from scipy import ndimage

from plyscope.ct.specimen.ambiguity import AmbiguityKind, AmbiguousRegion, Classification
from plyscope.ct.specimen.cells import (
    CellRegion,
    dilate_cells,
    find_regions,
    find_wide_space,
    propagate_cells,
    select_connected,
)
from plyscope.ct.specimen.concavities import Concavity, Hollow, find_concavities
from plyscope.ct.specimen.design import DesignFeatures, find_intended_air, has_cavity_pattern
from plyscope.ct.specimen.envelope import Envelope
from plyscope.ct.specimen.faces import ConvexRegion, find_deep_points, fit_hull, select_face_planes
from plyscope.ct.specimen.foreign import find_material_cells, measure_excluded_material
from plyscope.ct.specimen.grid import BINS_PER_CELL, MIN_MATERIAL_DENSITY, SOLID_DENSITY, DensityGrid
from plyscope.ct.specimen.pieces import find_pieces
from plyscope.ct.specimen.surface import extract_surface
from plyscope.ct.types import Array, Mask

MAX_CRACK_WIDTH_VOXELS = 32
_MIN_BALL_RADIUS = 1.5  # in cells
_MIN_PORE_FRACTION = 0.06  # of a cell; less may be noise
_MAX_DENT_FRACTION = 0.03  # of the specimen; a larger concavity is more likely its shape than a pore
_MIN_WALL_FRACTION = 0.3  # of a cell, from which it narrows an intended cavity
_MAX_PORE_FRACTION = 0.5  # of the other pores' volume
_MAX_BORDER_PORE_FRACTION = 0.05  # likewise
_MIN_HOLE_COMPACTNESS = 0.8


def classify_grid(grid: DensityGrid, design: DesignFeatures) -> Classification:
    """Find the specimen.

    A ball is rolled over the material from outside. What it cannot reach is specimen: cracks, pores and
    enclosed cavities. What it reaches beyond the planes of the smooth faces is air, and the rest is judged
    by its shape.

    Parameters
    ----------
    grid
        The densities.
    design
        The intended features, which are air.

    Returns
    -------
    Classification
        The specimen, and the regions that remain ambiguous.
    """
    ball_radius = max(MAX_CRACK_WIDTH_VOXELS / 2 / grid.cell_size, _MIN_BALL_RADIUS)
    classification = _Classifier(grid, design, ball_radius).classify()
    # A stated hole may be as narrow as a pore.
    hole_radius = ball_radius
    while classification.hole_count < design.hole_count and hole_radius > 1:
        hole_radius = max(hole_radius / 1.5, 1)
        candidate = _Classifier(grid, design, hole_radius).classify()
        if candidate.hole_count == design.hole_count:
            return candidate
    return classification


class _Classifier:
    """The state of one classification: the cells that are outside the specimen, and the envelope."""

    def __init__(self, grid: DensityGrid, design: DesignFeatures, ball_radius: float) -> None:
        self._grid, self._design, self._ball_radius = grid, design, ball_radius
        self._in_scan = grid.cell_volumes > 0
        self._solid_fractions = grid.count_densities(SOLID_DENSITY) / np.float32(BINS_PER_CELL)
        material, self._near_faint = find_material_cells(grid)
        self._pieces = find_pieces(grid, material, ball_radius)
        self._empty = ~self._pieces.material
        self._is_full = (self._solid_fractions > 0.9) & self._pieces.material & self._in_scan
        self._are_pieces_stated = design.piece_count == self._pieces.count
        self._stated_gaps = dilate_cells(self._pieces.gaps) & self._are_pieces_stated
        self._outside = select_connected(find_wide_space(self._pieces.material, ball_radius), ~self._in_scan)
        self._envelope = self._trace_envelope()
        self._intended = np.zeros_like(material)
        if design.cavity_width:
            surface = extract_surface(self._envelope.compute_occupancy(), self._solid_fractions, grid.extent)
            hull = fit_hull(surface, self._is_full)
            width = design.cavity_width / grid.cell_size
            walls = self._pieces.material & self._in_scan & (self._solid_fractions >= _MIN_WALL_FRACTION)
            self._intended = find_intended_air(walls, hull, width, design.spacing)
            self._exclude_cells(self._intended & self._empty)
        self._concavities: list[Concavity] = []
        self._hollows: list[Hollow] = []
        self._piece_bounds: list[tuple[Mask, ConvexRegion, ConvexRegion]] = []  # cells, hull and faces

    def classify(self) -> Classification:
        if self._outside.any() or self._are_pieces_stated:
            self._find_concavities()
        pore_volume = float(
            ((1 - self._solid_fractions) * self._grid.cell_volumes)[~dilate_cells(self._outside)].sum()
        )
        pores = [concavity for concavity in self._concavities if self._is_pore(concavity, pore_volume)]
        concavities = [
            concavity for concavity in self._concavities if not self._is_pore(concavity, pore_volume)
        ]
        holes = [concavity for concavity in concavities if concavity.is_through_hole]
        hole_cells = self._merge_regions(hole.region for hole in holes)
        has_pattern = has_cavity_pattern(
            self._grid, (hole_cells | ~self._outside) & self._empty & self._in_scan
        )

        cut_pore_volume = self._estimate_cut_pore_volume() if concavities else 0.0
        max_dent_volume = max(
            cut_pore_volume, _MAX_DENT_FRACTION * self._grid.cell_volumes[~self._outside].sum()
        )
        air, regions, dents = self._outside.copy(), [], []
        for hollow in self._hollows:  # the ball has left the corner of each filled
            corners = (hollow.faces.compute_cell_depths(hollow.cells & self._empty) < 0) & ~air
            air = propagate_cells(air, corners, math.ceil(self._ball_radius))
        for concavity in concavities:
            if concavity.is_through_hole and len(holes) == self._design.hole_count:
                continue
            if self._is_dent(concavity, max_dent_volume):
                dents.append(concavity)
            else:
                regions.append(self._exclude_concavity(concavity, air))
        self._exclude_cells(air)
        excluded_cells = self._merge_regions(region.cells for region in regions)
        self._fill_mouths(~dilate_cells(hole_cells | self._intended | excluded_cells))
        for faces in {id(concavity.faces): concavity.faces for concavity in pores + dents}.values():
            cells = self._merge_regions(
                concavity.region for concavity in pores + dents if concavity.faces is faces
            )
            self._envelope.fill_to_faces(cells | (dilate_cells(cells, 2) & ~self._in_scan), faces)

        if (
            self._outside.any()
            and not (regions or holes or self._intended.any() or self._stated_gaps.any())
            and self._is_cropped()
        ):
            self._outside[:], self._envelope.bins[:] = False, True
        if sum(map(self._measure_volume, dents)) > cut_pore_volume:
            regions += self._measure_included("concavity", [dent.region for dent in dents])
        regions += self._measure_included("concavity", self._find_slots(pore_volume))
        if not self._are_pieces_stated:
            regions += self._measure_included("gap", find_regions(dilate_cells(self._pieces.gaps)))
        if has_pattern:
            cavities = dilate_cells(self._empty, 2)
            regions += self._measure_included("pattern", [CellRegion(np.s_[0:, 0:, 0:], cavities)])
        regions += self._find_excluded_material(~excluded_cells)
        return Classification(self._envelope, self._pieces, len(holes), regions)

    def _is_cropped(self) -> bool:
        """Check whether all that is outside is no more than the pores that the scan's border cuts."""
        occupancy, volumes = self._envelope.compute_occupancy(), self._grid.cell_volumes
        pore_volume = ((occupancy - self._solid_fractions) * volumes).sum()
        return bool(((1 - occupancy) * volumes).sum() < _MAX_BORDER_PORE_FRACTION * pore_volume)

    def _trace_envelope(self) -> Envelope:
        return Envelope(self._grid, self._outside, self._near_faint, self._stated_gaps)

    def _exclude_cells(self, cells: Mask) -> None:
        if (cells & ~self._outside).any():
            self._outside |= cells
            del self._envelope  # frees its memory for the next
            self._envelope = self._trace_envelope()

    def _merge_regions(self, regions: Iterable[CellRegion]) -> Mask:
        cells = np.zeros_like(self._empty)
        for region in regions:
            region.add_to(cells)
        return cells

    def _find_concavities(self) -> None:
        occupancy, indices = self._envelope.compute_occupancy(), self._pieces.indices
        whole_surface = extract_surface(occupancy, self._solid_fractions, self._grid.extent)
        zones: Iterable[Mask] = [np.ones_like(self._empty)]
        if self._are_pieces_stated and indices is not None:
            zones = (indices == index for index in range(self._pieces.count))
        for zone in zones:
            surface = whole_surface[zone[whole_surface.cell_indices]]
            hull, cells = (
                fit_hull(surface, self._is_full & zone),
                zone & ~dilate_cells(self._intended | self._stated_gaps),
            )
            is_deep = find_deep_points(surface, hull.compute_depths(surface.positions))
            faces, is_undecided = select_face_planes(hull, surface, is_deep), cells[surface.cell_indices]
            concavities, hollows = find_concavities(
                surface[is_undecided],
                is_deep[is_undecided],
                faces,
                occupancy,
                cells & (occupancy < 1),
                self._grid,
            )
            self._concavities += concavities
            self._hollows += hollows
            self._piece_bounds.append((cells, hull, faces))

    def _is_pore(self, concavity: Concavity, pore_volume: float) -> bool:
        """Check for the wide part of an irregular pore, one of many, that only the scan's border opens."""
        box, mask = concavity.region
        if concavity.is_open_to_air or self._measure_volume(concavity) > _MAX_PORE_FRACTION * pore_volume:
            return False
        core, empty = mask & self._outside[box], self._empty[box] & self._in_scan[box]
        extended = propagate_cells(core, empty, math.ceil(self._ball_radius))
        return bool(core.sum() < _MIN_HOLE_COMPACTNESS * extended.sum())

    def _estimate_cut_pore_volume(self) -> float:
        """Return the volume of pores that the specimen's porosity predicts within the ball's reach."""
        inside = self._in_scan & ~self._outside
        porosity = (
            1
            - self._grid.count_densities(MIN_MATERIAL_DENSITY)[inside & ~dilate_cells(self._outside)]
            / BINS_PER_CELL
        )
        reach = inside & dilate_cells(self._outside, round(self._ball_radius))
        return float(porosity.mean() * self._grid.cell_volumes[reach].sum()) if len(porosity) else 0.0

    def _is_dent(self, concavity: Concavity, max_volume: float) -> bool:
        """Check for a small, shallow concavity. It is most likely a pore that the face cuts."""
        is_shallow = not concavity.is_through_hole and concavity.inscribed_radius <= self._ball_radius
        return is_shallow and self._measure_volume(concavity) <= max_volume

    def _measure_volume(self, concavity: Concavity) -> float:
        return float((concavity.fractions * self._grid.cell_volumes[concavity.region.box]).sum())

    def _exclude_concavity(self, concavity: Concavity, air: Mask) -> AmbiguousRegion:
        """Measure a wide concavity with its narrow ends, such as a wedge's tip, and add those to `air`."""
        cells, fractions = concavity.region.expand(self._grid.shape), np.zeros(self._grid.shape, np.float32)
        fractions[concavity.region.box] = concavity.fractions
        tips = propagate_cells(cells & air, self._empty & ~air, round(4 * self._ball_radius)) & ~air
        air |= tips
        tips = dilate_cells(tips)
        fractions[tips] += self._envelope.compute_porous_fractions(tips)
        box = ndimage.find_objects((cells | tips).view(np.uint8))[0]
        kind: AmbiguityKind = "hole" if concavity.is_through_hole else "concavity"
        voxel_count = float((fractions * self._grid.cell_volumes).sum())
        return AmbiguousRegion(kind, CellRegion(box, (cells | tips)[box]), voxel_count, is_included=False)

    def _fill_mouths(self, allowed: Mask) -> None:
        """Restore the mouths of the pores that a face cuts, which the ball and the flood have entered."""
        if not self._piece_bounds:
            return
        occupancy = self._envelope.compute_occupancy()
        has_pore = occupancy - self._solid_fractions >= _MIN_PORE_FRACTION
        mouths = dilate_cells(has_pore | (self._empty & (occupancy == 1)), 2) & (occupancy < 1) & allowed
        for hollow in self._hollows:
            depths = hollow.faces.compute_cell_depths(mouths & hollow.cells)
            self._envelope.fill_to_faces(depths < self._ball_radius, hollow.faces)
        outer_mouths = np.logical_and.reduce([mouths, *(~hollow.cells for hollow in self._hollows)])
        near_outside = dilate_cells(self._outside | ~self._in_scan, math.ceil(self._ball_radius))
        for cells, hull, faces in self._piece_bounds:
            self._envelope.fill_to_faces(
                faces.compute_cell_depths(outer_mouths & cells) < self._ball_radius, faces
            )
            self._envelope.trim_to_hull((has_pore | mouths) & cells & near_outside, hull)

    def _find_slots(self, pore_volume: float) -> list[CellRegion]:
        """Find open cavities that the ball only just fails to enter, and that outweigh all other pores."""
        cavities = self._empty & self._in_scan & ~self._outside & ~dilate_cells(self._pieces.gaps)
        opened = select_connected(cavities, dilate_cells(self._outside & self._in_scan))
        cores = ~dilate_cells(self._pieces.material, math.ceil(self._ball_radius / 2))
        return [
            CellRegion(box, dilate_cells(mask))
            for box, mask in find_regions(opened, 1, cores)
            if self._grid.cell_volumes[box][mask].sum() > _MAX_PORE_FRACTION * pore_volume
        ]

    def _measure_included(self, kind: AmbiguityKind, regions: Iterable[CellRegion]) -> list[AmbiguousRegion]:
        measured = []
        for box, mask in regions:
            voxel_count = (
                self._envelope.compute_porous_fractions(mask, box) @ self._grid.cell_volumes[box][mask]
            )
            measured.append(
                AmbiguousRegion(kind, CellRegion(box, mask), float(voxel_count), is_included=True)
            )
        return measured

    def _find_excluded_material(self, is_unaccounted: Mask) -> list[AmbiguousRegion]:
        if not self._outside.any():
            return []
        faint, dense = measure_excluded_material(
            self._grid, self._envelope.bins, self._envelope.compute_occupancy()
        )
        volumes_by_kind: dict[AmbiguityKind, Array] = {"material": faint * is_unaccounted, "dense": dense}
        return [
            AmbiguousRegion(kind, cells, float(volumes[cells.box][cells.mask].sum()), is_included=False)
            for kind, volumes in volumes_by_kind.items()
            for cells in find_regions(volumes > 0)
        ]
