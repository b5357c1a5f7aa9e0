"""Conversion of tifffile's exceptions to `InputError`."""

import logging
import struct
from contextlib import AbstractContextManager
from pathlib import Path
from xml.etree.ElementTree import ParseError

from plyscope.core.errors import wrap_read_errors
from plyscope.ct.volume import DAMAGED_FILE_HINT

# tifffile logs damage and continues. The TIFF reader's own checks report it as one error instead.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

_TIFFFILE_ERRORS = (
    ValueError,  # includes TiffFileError
    struct.error,
    RuntimeError,  # the base of imagecodecs' errors
    ParseError,  # OME-XML
    # tifffile uses tag values without checking their type, count or range.
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
)


def wrap_tifffile_errors(path: Path, description: str = "a TIFF file") -> AbstractContextManager[None]:
    """Convert what tifffile raises on a damaged file to `InputError`.

    These exceptions include the types that bugs raise. The block must therefore only call tifffile and
    convert the values that it returns. tifffile parses lazily, so reading an attribute counts as a call.

    Parameters
    ----------
    path
        The file that the block reads.
    description
        The expected content, for the message.

    Returns
    -------
    AbstractContextManager
        The context manager for the block.
    """
    return wrap_read_errors(path, description, DAMAGED_FILE_HINT, errors=_TIFFFILE_ERRORS)
