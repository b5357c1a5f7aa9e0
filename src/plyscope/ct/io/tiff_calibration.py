"""The voxel size of a TIFF file, from OME-XML, ImageJ metadata or the resolution tags."""

import math
import re
from pathlib import Path

import tifffile

from plyscope.core.units import get_micrometers_per_unit
from plyscope.ct.io.tiff_errors import wrap_tifffile_errors
from plyscope.ct.types import VoxelSize

type _Sizes = tuple[float, ...]  # (z, y, x) in µm, with 0 for unknown

_UM_PER_INCH = 25_400.0
_UM_PER_CM = 10_000.0
_UM_PER_RESOLUTION_UNIT = {tifffile.RESUNIT.INCH: _UM_PER_INCH, tifffile.RESUNIT.CENTIMETER: _UM_PER_CM}
# Default resolutions of screens, printers and imaging libraries, which are not calibrations.
_PLACEHOLDER_DPI = (
    1, 2.54, 25.4, 72, 75, 96, 100, 120, 144, 150, 180, 200, 240, 254, 300, 350, 400, 600, 1200,
)  # fmt: skip
_ESCAPED_MICRO_SIGN = re.compile(r"\\u00b5|\\u03bc", re.IGNORECASE)  # as ImageJ writes it


def read_voxel_size(tiff: tifffile.TiffFile, path: Path) -> VoxelSize | None:
    """Read the calibration of an open TIFF file.

    Parameters
    ----------
    tiff
        The open file.
    path
        Its path, for error messages.

    Returns
    -------
    VoxelSize or None
        (z, y, x) in µm to 7 significant digits, where z may be None. None if the resolution is missing,
        has no length unit or is a placeholder.

    Raises
    ------
    InputError
        If the metadata is damaged.
    """
    with wrap_tifffile_errors(path):
        ome_xml = tiff.ome_metadata
    sizes = _parse_ome_sizes(ome_xml, path) if ome_xml else _read_tag_sizes(tiff, path)
    z_um, y_um, x_um = (float(f"{size:.7g}") if 0 < size < math.inf else None for size in sizes)
    return (z_um, y_um, x_um) if y_um and x_um else None


def _parse_ome_sizes(ome_xml: str, path: Path) -> _Sizes:
    with wrap_tifffile_errors(path, "OME-TIFF"):
        image = tifffile.xml2dict(ome_xml)["OME"]["Image"]
        pixels = (image[0] if isinstance(image, list) else image)["Pixels"]
        sizes = [float(pixels.get(f"PhysicalSize{axis}", 0)) for axis in "ZYX"]
        units = [str(pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "ZYX"]  # the schema's default
    return tuple(size * _parse_unit(unit) for size, unit in zip(sizes, units, strict=True))


def _read_tag_sizes(tiff: tifffile.TiffFile, path: Path) -> _Sizes:
    with wrap_tifffile_errors(path):
        page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
        x_resolution, y_resolution = map(float, page.resolution)
        if not (x_resolution and y_resolution and "XResolution" in page.tags):
            return 0, 0, 0
        resolution_unit = page.tags.valueof("ResolutionUnit")
        tag_unit_um = _UM_PER_RESOLUTION_UNIT.get(resolution_unit, 0.0)
        spacing = float(imagej.get("spacing", 0))
    if "unit" in imagej:
        units = (str(imagej.get(key, imagej["unit"])) for key in ("zunit", "yunit", "unit"))
        z_unit_um, y_unit_um, x_unit_um = map(_parse_unit, units)
    else:
        z_unit_um, y_unit_um, x_unit_um = 0.0, tag_unit_um, tag_unit_um
    # ImageJ imports a placeholder as if it were a calibration in inches or centimetres.
    dpi = x_resolution * _UM_PER_INCH / x_unit_um if x_unit_um >= _UM_PER_CM else 0
    if any(math.isclose(dpi, placeholder, rel_tol=2e-3) for placeholder in _PLACEHOLDER_DPI):
        return 0, 0, 0
    return abs(spacing) * z_unit_um, y_unit_um / y_resolution, x_unit_um / x_resolution


def _parse_unit(unit: str) -> float:
    """Return the length of `unit` in µm, or 0 if it is not a length unit."""
    return get_micrometers_per_unit(_ESCAPED_MICRO_SIGN.sub("u", unit)) or 0.0
