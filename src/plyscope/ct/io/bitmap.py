"""Single PNG, BMP and JPEG images, decoded by Pillow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, PositiveFloat

from plyscope.core.errors import wrap_read_errors
from plyscope.ct.types import Array
from plyscope.ct.volume import DAMAGED_FILE_HINT, MAX_SIDE_PX, Scan, convert_to_grayscale, validate_shape

PNG_METADATA_KEY = "plyscope"
Image.MAX_IMAGE_PIXELS = MAX_SIDE_PX**2
# Pillow raises SyntaxError for a damaged PNG chunk, and TypeError for a TIFF tag of the wrong type.
_PILLOW_ERRORS = (ValueError, SyntaxError, TypeError, Image.DecompressionBombError)


class _PngMetadata(BaseModel):
    """The JSON text chunk that `write_png_patch` stores under `PNG_METADATA_KEY`."""

    voxel_size_um: tuple[PositiveFloat | None, PositiveFloat, PositiveFloat] | None = None
    info: str = ""


@contextmanager
def open_pillow_image(path: Path) -> Iterator[Image.Image]:
    """Open an image, and convert the decoding errors in the block to `InputError`.

    Pillow decodes lazily, so the block should access the pixels and do nothing else.

    Parameters
    ----------
    path
        A PNG, BMP, JPEG or TIFF file. The format is detected from the content.

    Yields
    ------
    PIL.Image.Image
        The image.

    Raises
    ------
    InputError
        If the file is damaged, in another format or outside the size limits.
    """
    with (
        wrap_read_errors(path, "an image", DAMAGED_FILE_HINT, errors=_PILLOW_ERRORS),
        Image.open(path, formats=["PNG", "BMP", "JPEG", "TIFF"]) as image,
    ):
        validate_shape((1, image.height, image.width), path)
        image.filename = ""  # disables Pillow's memory map, with which truncating the file raises SIGBUS
        yield image


def open_bitmap(path: Path) -> Scan:
    """Open one image as a scan of one slice.

    Parameters
    ----------
    path
        The image file.

    Returns
    -------
    Scan
        The scan, calibrated only if plyscope wrote the file. The DPI is never used as a calibration.

    Raises
    ------
    InputError
        If the header is damaged.
    """
    with open_pillow_image(path) as image:
        shape, mode = (1, image.height, image.width), image.mode
        metadata = _PngMetadata.model_validate_json(image.info.get(PNG_METADATA_KEY, "{}"))

    def read_slice(_: int) -> Array:
        with open_pillow_image(path) as image:
            pixels = np.asarray(image.convert("RGB") if mode == "P" else image)
        return convert_to_grayscale(pixels, path)

    dtype = np.dtype(np.uint16 if mode.startswith("I") else np.uint8)
    return Scan(path, shape, dtype, read_slice, metadata.voxel_size_um, [path], metadata.info)
