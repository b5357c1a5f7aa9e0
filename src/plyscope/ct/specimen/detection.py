"""Detection of the voxels that are specimen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.config import SegmentConfig
from plyscope.ct.findings import Finding
from plyscope.ct.imaging.morphology import erode_mask
from plyscope.ct.io.registry import open_scan
from plyscope.ct.specimen.ambiguity import create_ambiguity_findings
from plyscope.ct.specimen.cells import dilate_cells
from plyscope.ct.specimen.classification import classify_grid
from plyscope.ct.specimen.design import DesignFeatures
from plyscope.ct.specimen.grid import CellMap, build_density_grid, choose_bin_size
from plyscope.ct.specimen.levels import (
    IntensityLevels,
    estimate_levels,
    find_nonconstant_slices,
    read_probe_images,
)
from plyscope.ct.specimen.outline import Outline
from plyscope.ct.types import Array, Mask
from plyscope.ct.volume import Scan

_MIN_AIR_FRACTION = 0.02  # less air is mostly partial volume, and does not show its own intensity


@dataclass(frozen=True)
class Specimen:
    """The part of a scan that is inspected.

    Attributes
    ----------
    slices
        The slices that contain specimen.
    compute_outline
        Maps a slice's index to its mask without the margin, or to None if all of it is specimen.
    method
        How the specimen was determined, for the report.
    borders_air
        Whether the mask's edge has partial volume with air.
    rim_fraction
        The fraction that is too close to air to be labelled from its own intensities.
    air_intensity
        The intensity of air, if the scan shows any.
    levels
        The intensities by which an outline or a finding was detected; None if there is neither.
    margin_px
        The (y, x) margin that is eroded from each slice's mask.
    findings
        The regions that may or may not be specimen.
    ambiguous_cells
        Where those regions are, or None.
    piece_count, piece_indices
        The number of pieces and, if there are several, the index of the nearest, from 0 for the largest.
    """

    slices: range
    compute_outline: Callable[[int], Mask | None]
    method: str
    borders_air: bool = False
    rim_fraction: float = 0.0
    air_intensity: float | None = None
    levels: IntensityLevels | None = None
    margin_px: tuple[float, float] = (0.0, 0.0)
    findings: list[Finding] = field(default_factory=list)
    ambiguous_cells: CellMap | None = None
    piece_count: int = 1
    piece_indices: CellMap | None = None

    def get_mask(self, z: int, image: Array) -> Mask | None:
        """Return the specimen's mask in slice `z`, whose pixels are `image`; None if it fills the slice."""
        if z not in self.slices:
            return np.zeros(image.shape, bool)
        mask = self.compute_outline(z)
        if not any(self.margin_px):
            return mask
        padded = np.pad(np.ones(image.shape, bool) if mask is None else mask, 1)
        return np.ascontiguousarray(erode_mask(padded, *self.margin_px)[1:-1, 1:-1])


def detect_specimen(scan: Scan, config: SegmentConfig, levels: IntensityLevels | None = None) -> Specimen:
    """Determine the specimen: as the box and the mask define it, else automatically.

    With pieces, holes or cavities stated as well, it is detected within the box and the mask.

    Parameters
    ----------
    scan
        The scan.
    config
        The box, the mask, the margin and the intended features.
    levels
        The intensities of air and material. By default they are estimated from the scan.

    Returns
    -------
    Specimen
        The specimen.

    Raises
    ------
    InputError
        If the scan is blank, the box or the mask does not fit it, or a length needs a missing voxel size.
    """
    region = _create_from_config(scan, config) if config.box or config.mask else None
    design = _convert_design(scan, config)
    has_design = config.pieces or config.holes or config.design_cavities
    specimen = region if region and not has_design else _detect_automatically(scan, design, region, levels)
    margin_px = (float(config.margin_voxels),) * 2
    if config.margin:
        if scan.voxel_size is None:
            hint = "Give --voxel-size, or use --margin-voxels"
            raise InputError(
                "has no voxel size, so --margin cannot be converted to voxels", scan.source, hint
            )
        margin_px = (
            max(config.margin / scan.voxel_size[1], margin_px[0]),
            max(config.margin / scan.voxel_size[2], margin_px[1]),
        )
    if not any(margin_px):
        return specimen
    method = f"{specimen.method}, less a margin of {margin_px[1]:.3g} voxels"
    return replace(specimen, method=method, borders_air=False, rim_fraction=0.0, margin_px=margin_px)


def _create_from_config(scan: Scan, config: SegmentConfig) -> Specimen:
    ranges = [slice(*bounds) for bounds in config.box or [(None,)] * 3]
    for axis, bounds, size in zip("zyx", ranges, scan.shape, strict=True):
        if (bounds.stop or 0) > size or not range(size)[bounds]:
            text = ":".join("" if bound is None else str(bound) for bound in (bounds.start, bounds.stop))
            cause = f"the {axis} range {text} of --box is empty or exceeds the scan's {size} voxels"
            raise InputError(cause, scan.source, "Give the ranges in the order z,y,x")
    box = np.zeros(scan.shape[1:], bool)
    box[ranges[1], ranges[2]] = True
    slices = range(len(scan))[ranges[0]]
    if config.mask is None:
        return Specimen(slices, lambda z: box, "the box given")
    mask = open_scan(config.mask)
    if mask.shape not in (scan.shape, (1, *scan.shape[1:])):
        cause = f"has shape {mask.shape}, but the scan has {scan.shape}"
        raise InputError(cause, config.mask, "Give a mask of one slice, or of all slices")
    first_mask = box & (mask[0] != 0)
    return Specimen(
        slices, lambda z: first_mask if len(mask) == 1 else box & (mask[z] != 0), "the mask given"
    )


def _convert_design(scan: Scan, config: SegmentConfig) -> DesignFeatures:
    if config.design_cavities is None:
        return DesignFeatures(config.pieces, config.holes)
    if scan.voxel_size is None:
        cause = "has no voxel size, so --design-cavities cannot be converted to voxels"
        raise InputError(cause, scan.source, "Give --voxel-size")
    size_z, size_y, size_x = scan.voxel_size
    spacing = (size_z or size_x) / size_x, size_y / size_x, 1.0
    return DesignFeatures(config.pieces, config.holes, config.design_cavities / size_x, spacing)


def _detect_automatically(
    scan: Scan, design: DesignFeatures, region: Specimen | None, levels: IntensityLevels | None
) -> Specimen:
    slices = region.slices if region else find_nonconstant_slices(scan)
    method = "the whole image, since no air surrounds it"
    if len(slices) < len(scan):
        method = f"slices {slices[0]} to {slices[-1]}, found automatically"
    whole = region or Specimen(slices, lambda z: None, method)
    probe_images = read_probe_images(scan, slices)
    levels = (levels or estimate_levels(probe_images)) if probe_images else None
    if levels is None:
        return whole
    # The last slice before constant ones may be written in part, which would look like the specimen's end.
    is_truncated = region is None and len(slices) > 1 and slices.stop < len(scan)
    grid_slices = slices[:-1] if is_truncated else slices
    bin_size = choose_bin_size((len(slices), *scan.shape[1:]), probe_images, levels)
    grid = build_density_grid(scan, grid_slices, levels, bin_size, region.compute_outline if region else None)
    classification = classify_grid(grid, design)
    outline = Outline(grid, classification.envelope)
    if not outline.voxel_count:
        return whole
    findings = create_ambiguity_findings(grid, classification, design, outline.voxel_count)
    ambiguous_cells, piece_indices = np.zeros(grid.shape, bool), classification.pieces.indices
    for ambiguous_region in classification.ambiguous_regions:
        ambiguous_region.cells.add_to(ambiguous_cells)
    if piece_indices is not None and design.piece_count != classification.pieces.count:
        piece_indices[dilate_cells(classification.pieces.gaps)] = 0  # the bound of a gap is for one part
    specimen = replace(
        whole,
        findings=findings,
        levels=levels if findings else None,
        ambiguous_cells=grid.create_cell_map(ambiguous_cells) if findings else None,
        piece_count=classification.pieces.count,
        piece_indices=None if piece_indices is None else grid.create_cell_map(piece_indices),
    )
    if outline.is_whole:
        return specimen

    def compute_outline(z: int) -> Mask | None:
        masks = [mask for mask in (outline.get_mask(z), whole.compute_outline(z)) if mask is not None]
        return reduce(np.logical_and, masks) if masks else None

    has_air = levels.is_air_measured and outline.excluded_fraction >= _MIN_AIR_FRACTION
    return replace(
        specimen,
        slices=range(outline.slices.start, slices.stop)
        if outline.slices.stop == grid_slices.stop
        else outline.slices,
        compute_outline=compute_outline,
        method=f"an outline, found automatically{f' in {region.method}' if region else ''}",
        borders_air=True,
        rim_fraction=outline.rim_fraction,
        air_intensity=levels.air if has_air else None,
        levels=levels,
    )
