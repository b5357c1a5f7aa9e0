"""The regions that may or may not be specimen, and the findings that carry them to the verdict."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from plyscope.ct.findings import AMBIGUOUS_SPECIMEN_CODE, MAX_LOCATIONS, Finding, VoxelBox
from plyscope.ct.specimen.cells import CellRegion
from plyscope.ct.specimen.design import DesignFeatures
from plyscope.ct.specimen.envelope import Envelope
from plyscope.ct.specimen.grid import DensityGrid
from plyscope.ct.specimen.pieces import Pieces

type AmbiguityKind = Literal["gap", "hole", "concavity", "pattern", "material", "dense"]

_MIN_REPORTED_PERCENT = 0.005  # less does not show in a figure with two decimals
_MIN_CAVITY_CELLS = 3
_BOX_HINT = "define the specimen with --box or --mask"
# What each kind of region may be, and how the user settles it.
_DESCRIPTIONS: dict[AmbiguityKind, str] = {
    "gap": "is a gap that splits the specimen: a delamination, or air between pieces. "
    "If there are {piece_count} pieces, give --pieces {piece_count}",
    "hole": "runs through the specimen: a void, or an intended hole. "
    "If {hole_count} hole(s) are intended, give --holes {hole_count}",
    "concavity": "is a concavity in a face: a void, or the part's shape. "
    "If it is intended, give its width with --design-cavities{pieces_hint}, or " + _BOX_HINT,
    "pattern": "is a regular pattern of cavities: voids, or intended cells. "
    "If they are intended, give their width with --design-cavities",
    "material": "is material outside the outline: a dry ply or a fragment, or a holder. "
    "If it is a holder, " + _BOX_HINT,
    "dense": "is dense material on the surface: a foreign body, or a holder. If it is a holder, " + _BOX_HINT,
}


@dataclass(frozen=True)
class AmbiguousRegion:
    """A region that may or may not be part of the specimen.

    Attributes
    ----------
    kind
        Why it is ambiguous.
    cells
        Its cells.
    voxel_count
        The number of its voxels that are porous if it is specimen.
    is_included
        Whether it is inside the envelope, and so labelled.
    """

    kind: AmbiguityKind
    cells: CellRegion
    voxel_count: float
    is_included: bool


@dataclass(frozen=True)
class Classification:
    """The specimen's `envelope`, its `pieces`, its through holes' count and the ambiguous regions."""

    envelope: Envelope
    pieces: Pieces
    hole_count: int
    ambiguous_regions: list[AmbiguousRegion]


def create_ambiguity_findings(
    grid: DensityGrid, classification: Classification, design: DesignFeatures, specimen_voxel_count: float
) -> list[Finding]:
    """Describe the ambiguous regions, and the stated features that the scan does not show.

    Parameters
    ----------
    grid
        The densities.
    classification
        The specimen on the grid.
    design
        What the user stated.
    specimen_voxel_count
        The volume inside the outline.

    Returns
    -------
    list of Finding
        One for each kind of region, whose bounds span both readings: as air, and as porous specimen.
    """
    piece_count, hole_count = classification.pieces.count, classification.hole_count
    regions_by_kind: dict[AmbiguityKind, list[AmbiguousRegion]] = defaultdict(list)
    for region in sorted(classification.ambiguous_regions, key=lambda region: -region.voxel_count):
        regions_by_kind[region.kind].append(region)
    findings = []
    for kind, regions in regions_by_kind.items():
        included, excluded = (
            sum(region.voxel_count for region in regions if region.is_included == value)
            for value in (True, False)
        )
        included_percent = min(100 * included / specimen_voxel_count, 100)
        excluded_percent = 100 * excluded / (specimen_voxel_count + excluded)
        if included_percent + excluded_percent < _MIN_REPORTED_PERCENT:
            continue
        pieces_hint = (
            f" or give --pieces {piece_count}"
            if piece_count > 1 and piece_count != design.piece_count
            else ""
        )
        text = _DESCRIPTIONS[kind].format(
            piece_count=piece_count, hole_count=hole_count, pieces_hint=pieces_hint
        )
        # A small concavity may have taken away the faces that would show its extent.
        hidden_percent = included_percent if kind == "concavity" else 0
        finding = Finding(
            code=AMBIGUOUS_SPECIMEN_CODE,
            message=f"{included_percent + excluded_percent:.2f}% of the volume {text}.",
            max_overestimate_percent=included_percent,
            max_underestimate_percent=min(excluded_percent + hidden_percent, 100),
            prevents_pass=kind == "dense",
            count=len(regions),
            locations=[_locate_region(grid, region) for region in regions[:MAX_LOCATIONS]],
            largest_voxel_count=round(regions[0].voxel_count),
        )
        findings.append(finding)
    stated_counts = {"pieces": (design.piece_count, piece_count), "holes": (design.hole_count, hole_count)}
    for flag, (stated_count, count) in stated_counts.items():
        if stated_count and stated_count != count:
            message = f"--{flag} is {stated_count}, but the scan shows {count}, so the flag was not applied."
            # An intended feature that was not found may have been labelled as a void.
            overestimate = 100 if count < stated_count else 0
            findings.append(
                Finding(
                    code="design_mismatch",
                    message=message,
                    max_overestimate_percent=overestimate,
                    max_underestimate_percent=0,
                    prevents_pass=True,
                )
            )
    if design.cavity_width and design.cavity_width < _MIN_CAVITY_CELLS * grid.cell_size:
        message = (
            f"--design-cavities is under {_MIN_CAVITY_CELLS * grid.cell_size} voxels, the least that is "
            "resolved in this scan, so such cavities may count as voids. Define the specimen with --mask."
        )
        findings.append(
            Finding(code="design_mismatch", message=message, max_underestimate_percent=0, prevents_pass=True)
        )
    return findings


def _locate_region(grid: DensityGrid, region: AmbiguousRegion) -> VoxelBox:
    box, mask = region.cells
    inner_box = ndimage.find_objects(mask.view(np.uint8))[0]
    return grid.get_voxel_box(
        tuple(
            slice(outer.start + inner.start, outer.start + inner.stop)
            for outer, inner in zip(box, inner_box, strict=True)
        )
    )
