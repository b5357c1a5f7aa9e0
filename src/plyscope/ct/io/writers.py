"""Writers of calibrated images: ImageJ TIFF stacks and PNG patches."""

import json
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tifffile
from PIL import Image, PngImagePlugin

from plyscope.ct.io.bitmap import PNG_METADATA_KEY
from plyscope.ct.types import Array, VoxelSize


def write_tiff_stack(
    path: Path, slices: Iterable[Array], shape: tuple[int, ...], voxel_size: VoxelSize | None, info: str
) -> None:
    """Write an 8-bit ImageJ TIFF, holding one slice in memory at a time.

    Parameters
    ----------
    path
        The output file.
    slices
        uint8 images of shape (rows, columns).
    shape
        (slices, rows, columns), or (rows, columns) for one image.
    voxel_size
        (z, y, x) in µm, or None for no calibration.
    info
        Free text, which Fiji displays under Image > Show Info.
    """
    metadata: dict[str, Any] = {"axes": "ZYX"[-len(shape) :], "Info": info}
    resolution = None
    if voxel_size:
        z_um, y_um, x_um = voxel_size
        metadata |= {"unit": "um"} | ({"spacing": z_um} if z_um else {})
        resolution = (1 / x_um, 1 / y_um)
    with warnings.catch_warnings():
        # Above 4 GB only the first page gets a header, which is how ImageJ itself stores large stacks.
        warnings.filterwarnings("ignore", ".*truncating ImageJ file")
        tifffile.imwrite(
            path,
            # tifffile writes arrays with `ndarray.tofile`, whose error on a full disk has no errno.
            (image.tobytes() for image in slices),
            shape=shape,
            dtype="uint8",
            imagej=True,
            resolution=resolution,
            metadata=metadata,
        )


def replace_tiff_info(path: Path, old_info: str, new_info: str) -> None:
    """Overwrite the free text of a file from `write_tiff_stack` in place, without moving its voxels.

    Parameters
    ----------
    path
        The file.
    old_info
        The text that it has, including any trailing spaces that reserve room.
    new_info
        The new text, which is padded with spaces.

    Raises
    ------
    ValueError
        If `new_info` is longer than `old_info`.
    """
    with tifffile.TiffFile(path) as tiff:
        tag, encoding = (
            tiff.pages.first.tags["IJMetadata"],
            "utf-16be" if tiff.byteorder == ">" else "utf-16le",
        )
    old_bytes, new_bytes = old_info.encode(encoding), new_info.encode(encoding)
    if len(new_bytes) > len(old_bytes):
        raise ValueError(f"new_info has {len(new_bytes)} bytes, but the header has room for {len(old_bytes)}")
    with path.open("r+b") as file:
        file.seek(tag.valueoffset)
        file.seek(tag.valueoffset + file.read(tag.valuebytecount).index(old_bytes))
        file.write(new_bytes + " ".encode(encoding) * ((len(old_bytes) - len(new_bytes)) // 2))


def write_png_patch(path: Path, image: Image.Image, voxel_size: VoxelSize | None, info: str) -> None:
    """Write a PNG with its calibration in a text chunk, since a DPI is indistinguishable from a default.

    Parameters
    ----------
    path
        The output file.
    image
        The patch.
    voxel_size
        (z, y, x) in µm, or None for no calibration.
    info
        Free text, which is read back as `Scan.info`.
    """
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text(PNG_METADATA_KEY, json.dumps({"voxel_size_um": voxel_size, "info": info}))
    image.save(path, pnginfo=chunks)
