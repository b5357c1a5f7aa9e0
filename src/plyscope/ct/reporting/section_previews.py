"""The cross-sections in a scan's report, with label overlays and scale bars."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from plyscope.ct.analysis.sections import Sections
from plyscope.ct.reporting.images import colorize_labels, convert_to_8_bit, encode_image, get_phase_color
from plyscope.ct.specimen.grid import CellMap
from plyscope.ct.types import OUTSIDE_LABEL, Labels, Mask, VoxelSize
from plyscope.ct.volume import get_complete_voxel_size

REGION_COLORS = {"specimen outline": "#ffe600", "excluded": "#3d6cff50", "ambiguous": "#ff2bd6e0"}
_OUTLINE_LABEL, _AMBIGUOUS_LABEL = OUTSIDE_LABEL - 1, OUTSIDE_LABEL - 2
_HATCH_COUNT = 60  # across the longer side
_IN_PLANE_AXES = [(1, 2), (0, 2), (0, 1)]  # the vertical and horizontal axis, for each normal axis


class SectionPreview(NamedTuple):
    """One section: its index along the normal axis, and its image and overlay as ``data:`` URIs."""

    position: int
    image_uri: str
    overlay_uri: str


@dataclass(frozen=True)
class AxisPreview:
    """The sections that are normal to one axis.

    Attributes
    ----------
    axis
        ``"z"``, ``"y"`` or ``"x"``.
    orientation
        A caption that names the horizontal and the vertical axis.
    sections
        The sections, by ascending position.
    aspect_ratio
        Their physical width divided by their height.
    scale_bar_fraction, scale_bar_label
        The scale bar's length as a fraction of the width, and its text.
    """

    axis: str
    orientation: str
    sections: list[SectionPreview]
    aspect_ratio: float
    scale_bar_fraction: float
    scale_bar_label: str


def render_previews(
    sections: Sections, phase_count: int, voxel_size: VoxelSize | None, ambiguous_cells: CellMap | None = None
) -> list[AxisPreview]:
    """Render the sections of a volume.

    Parameters
    ----------
    sections
        The collected sections.
    phase_count
        The number of phases, including the background.
    voxel_size
        (z, y, x) in µm, if known.
    ambiguous_cells
        The regions that may or may not be specimen, if they are known.

    Returns
    -------
    list of AxisPreview
        The previews for z, y and x, or only for z if the volume has one slice.
    """
    shape, images = sections.shape, sections.images
    # Without intensities, the specimen is drawn light gray (0) and its surroundings black (-3).
    low, high = np.quantile(images[0][:, ::3, ::3], [0.002, 0.998]) if images else (-3, 1)
    previews = []
    for axis, (vertical, horizontal) in enumerate(_IN_PLANE_AXES[: 3 if shape[0] > 1 else 1]):
        axis_labels = sections.labels[axis]
        axis_images = images[axis] if images else -3.0 * (axis_labels == OUTSIDE_LABEL)
        voxel_indices = [
            np.arange(0, length, stride) for length, stride in zip(shape, sections.strides, strict=True)
        ]
        voxel_indices[axis] = sections.indices[axis]
        ambiguous_masks = np.zeros(axis_labels.shape, bool)
        if ambiguous_cells:
            ambiguous_masks = np.moveaxis(ambiguous_cells.sample_voxels(*voxel_indices), axis, 0)
        rendered_sections = [
            SectionPreview(
                int(position),
                encode_image(convert_to_8_bit(image, low, high)),
                encode_image(render_overlay(labels, phase_count, is_ambiguous)),
            )
            for position, image, labels, is_ambiguous in zip(
                sections.indices[axis], axis_images, axis_labels, ambiguous_masks, strict=True
            )
        ]
        spacing = (get_complete_voxel_size(voxel_size) if axis else voxel_size) or (None, None, None)
        width, height = (shape[index] * (spacing[index] or 1) for index in (horizontal, vertical))
        orientation = f"{'zyx'[horizontal]} across, {'zyx'[vertical]} down"
        scale_bar = _choose_scale_bar(shape[horizontal], spacing[horizontal])
        previews.append(AxisPreview("zyx"[axis], orientation, rendered_sections, width / height, *scale_bar))
    return previews


def render_overlay(labels: Labels, phase_count: int, is_ambiguous: Mask) -> Image.Image:
    """Color a section's phases, its outline and what is excluded, and hatch what `is_ambiguous`."""
    padded = np.pad(labels == OUTSIDE_LABEL, 1, "edge")
    has_only_outside_neighbors = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    is_outline = (labels == OUTSIDE_LABEL) & ~has_only_outside_neighbors
    colors = {label: f"{get_phase_color(label)}b0" for label in range(1, phase_count)}
    colors |= dict(
        zip((_OUTLINE_LABEL, OUTSIDE_LABEL, _AMBIGUOUS_LABEL), REGION_COLORS.values(), strict=True)
    )
    period = max(max(labels.shape) // _HATCH_COUNT, 4)
    is_hatched = is_ambiguous & (
        np.add.outer(np.arange(len(labels)), np.arange(labels.shape[1])) % period < period / 3
    )
    labels = np.where(is_hatched, np.uint8(_AMBIGUOUS_LABEL), labels)
    return colorize_labels(np.where(is_outline, np.uint8(_OUTLINE_LABEL), labels), colors)


def _choose_scale_bar(width_px: int, pixel_size_um: float | None) -> tuple[float, str]:
    """Choose the longest round length up to a quarter of the width; return its fraction and its label."""
    width = width_px * (pixel_size_um or 1)
    decade = 10 ** math.floor(math.log10(width / 4))
    length = max(factor * decade for factor in (1, 2, 5) if factor * decade <= width / 4)
    if pixel_size_um is None:
        return length / width, f"{length:g} voxels"
    return length / width, f"{length / 1000:g} mm" if length >= 1000 else f"{length:g} µm"
