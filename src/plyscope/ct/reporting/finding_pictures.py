"""A picture of each located finding, for the report."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from plyscope.ct.findings import AMBIGUOUS_SPECIMEN_CODE, Finding
from plyscope.ct.reporting.images import convert_to_8_bit, encode_image
from plyscope.ct.reporting.section_previews import render_overlay
from plyscope.ct.specimen.detection import Specimen
from plyscope.ct.types import OUTSIDE_LABEL
from plyscope.ct.volume import Scan

_MAX_SIDE_PX = 600
_BOX_COLOR, _BOX_MARGIN_PX = "#ff3b30", 3


class FindingPicture(NamedTuple):
    """The slice `z` through a finding's first location, as a ``data:`` URI."""

    z: int
    image_uri: str


def render_finding_pictures(
    scan: Scan, specimen: Specimen, findings: Sequence[Finding]
) -> dict[int, FindingPicture]:
    """Mark each finding's locations in a slice, with the specimen's outline.

    Parameters
    ----------
    scan
        The intensities.
    specimen
        The outline and the ambiguous regions.
    findings
        The scan's findings. Those that are minor or have no location get no picture.

    Returns
    -------
    dict
        The pictures, by the index of the finding.
    """
    return {
        index: _render_picture(scan, specimen, finding)
        for index, finding in enumerate(findings)
        if finding.locations and not finding.is_minor
    }


def _render_picture(scan: Scan, specimen: Specimen, finding: Finding) -> FindingPicture:
    box, stride = finding.locations[0], math.ceil(max(scan.shape[1:]) / _MAX_SIDE_PX)
    z, (y, x) = (
        (box.start[0] + box.stop[0] - 1) // 2,
        (np.arange(0, length, stride) for length in scan.shape[1:]),
    )
    is_ambiguous = np.zeros((len(y), len(x)), bool)
    if finding.code == AMBIGUOUS_SPECIMEN_CODE and specimen.ambiguous_cells:
        is_ambiguous = specimen.ambiguous_cells.sample_voxels(np.array([z]), y, x)[0]
    image = scan[z]
    mask = specimen.get_mask(z, image)
    labels = np.zeros(is_ambiguous.shape, np.uint8)
    if mask is not None:
        labels[~mask[::stride, ::stride]] = OUTSIDE_LABEL
    image = image[::stride, ::stride]
    picture = Image.alpha_composite(
        convert_to_8_bit(image, *np.quantile(image, [0.002, 0.9995])).convert("RGBA"),
        render_overlay(labels, 1, is_ambiguous).convert("RGBA"),
    )
    for box in finding.locations:
        if box.start[0] <= z < box.stop[0]:
            start, stop = np.array([box.start[:0:-1], box.stop[:0:-1]]) // stride
            corners = np.clip([start - _BOX_MARGIN_PX, stop + _BOX_MARGIN_PX], 0, np.array(picture.size) - 1)
            ImageDraw.Draw(picture).rectangle(corners.ravel().tolist(), outline=_BOX_COLOR, width=2)
    return FindingPicture(z, encode_image(picture.convert("RGB")))
