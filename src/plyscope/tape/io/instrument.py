"""Instrument file formats, decoded by SurfaceTopography."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np

from plyscope.core.errors import InputError, wrap_read_errors
from plyscope.core.units import get_micrometers_per_unit
from plyscope.tape.config import Axis
from plyscope.tape.io.raw_scan import RawScan, split_height_map
from plyscope.tape.io.uniform_grid import convert_to_uniform_grid
from plyscope.tape.io.validation import ZIP_ERRORS, check_self_contained, compute_max_file_bytes
from plyscope.tape.profiles import check_point_count

_DECODE_TIMEOUT_SECONDS = 30
_DECODER_BASE_MEMORY_BYTES = 2**30
# These readers check no signature, or parse arbitrary text, so they accept almost any file as a height map.
_EXCLUDED_FORMATS = ("xyz", "asc", "hgt")
# Many of the readers use header fields without validation, so a damaged file also raises built-in types.
_GENERIC_DECODER_ERRORS = (
    *ZIP_ERRORS,
    ArithmeticError,
    AssertionError,
    AttributeError,
    ExpatError,
    LookupError,
    SyntaxError,  # includes ElementTree's ParseError
    TokenError,  # from NumPy's header parser
    TypeError,
    UnboundLocalError,  # a required section is absent
)


def read_instrument_scan(path: Path, axis: Axis | None, max_points: int, isolate: bool) -> RawScan:
    """Read the default channel of an instrument file.

    Parameters
    ----------
    path
        The file. Its suffix determines the format.
    axis
        The axis along which an areal scan is split into profiles. None means x.
    max_points
        The limit on the number of points in each channel.
    isolate
        Whether to decode in a child process with time and memory limits. Some formats hold compressed
        blocks whose size is unknown until they are decompressed.

    Returns
    -------
    RawScan
        The heights and metadata.

    Raises
    ------
    InputError
        If the format is unknown, the file is damaged or holds no heights, or a limit is exceeded.
    """
    if not isolate:
        return _decode_scan(path, axis, max_points)
    from plyscope.core.execution.isolation import IsolatedCallError, run_isolated

    try:
        return run_isolated(
            _decode_scan,
            path,
            axis,
            max_points,
            timeout_seconds=_DECODE_TIMEOUT_SECONDS,
            memory_limit_bytes=_DECODER_BASE_MEMORY_BYTES + 4 * compute_max_file_bytes(max_points),
        )
    except IsolatedCallError as error:
        cause = f"is too large to decode, or is damaged: the decoder {error}"
        raise InputError(cause, path, "Export it as CSV") from error


def _decode_scan(path: Path, axis: Axis | None, max_points: int) -> RawScan:
    source = str(path)
    reader_class = _select_reader_class(path)
    check_self_contained(path)
    with _wrap_decoder_errors(path):
        # A stream has no name, so the reader cannot open files next to this one.
        reader = reader_class(BytesIO(path.read_bytes()))
        point_counts = [math.prod(map(int, channel.nb_grid_pts)) for channel in reader.channels]
    check_point_count(max(point_counts, default=0), max_points, source)

    with _wrap_decoder_errors(path):
        channel = reader.default_channel
        unit, has_size = channel.unit, channel.physical_sizes is not None
    if unit is not None and not (isinstance(unit, str) and get_micrometers_per_unit(unit)):
        raise InputError(f"has values in {unit}, which is not a unit of length", path, "Export the heights")

    with _wrap_decoder_errors(path):
        placeholder_size = {} if has_size else {"physical_sizes": channel.nb_grid_pts}
        surface = reader.topography(channel_index=channel.index, **placeholder_size)
        heights = np.ma.filled(np.ma.asarray(surface.heights(), dtype=np.float64), np.nan)
        positions = None if surface.is_uniform else surface.positions()
        pixel_size = [float(size) for size in surface.pixel_size] if surface.is_uniform else []

    names, notes = None, []
    if len(point_counts) > 1:
        notes.append(f"Of {len(point_counts)} channels, {channel.name!r} is read.")
    if positions is not None:
        if not 0 < len(positions) == len(heights) or not np.isfinite(positions).all():
            raise InputError("has missing or non-finite positions", path, "Export it again")
        heights, spacing, grid_notes = convert_to_uniform_grid(positions, heights[None], source, max_points)
        notes += grid_notes
    elif heights.ndim == 1:
        heights, spacing = heights[None], pixel_size[0]
    else:
        heights, names, axis_note = split_height_map(heights, axis)
        spacing = pixel_size[1 if axis == "y" else 0]
        notes.append(axis_note)
    height_units = [unit] * len(heights)
    return RawScan(
        source, heights, height_units, spacing if has_size else None, unit, names, notes, names is not None
    )


def _select_reader_class(path: Path) -> Any:
    from SurfaceTopography.IO import readers

    reader_classes = [reader for reader in readers if reader.format() not in _EXCLUDED_FORMATS]
    for reader_class in reader_classes:
        if path.suffix.lower().lstrip(".") in reader_class.file_extensions():
            return reader_class
    extensions = sorted({extension for reader in reader_classes for extension in reader.file_extensions()})
    cause = f"has the suffix {path.suffix!r}, which is not a supported profile format"
    raise InputError(cause, path, f"Export it as csv, txt or one of: {', '.join(extensions)}")


@contextmanager
def _wrap_decoder_errors(path: Path) -> Iterator[None]:
    """Convert the exceptions that SurfaceTopography raises on a damaged file, and ignore its warnings."""
    from scipy.io.matlab import MatReadError
    from SurfaceTopography.Exceptions import ReadFileError, UnknownFileFormat
    from zstandard import ZstdError

    errors = (ReadFileError, UnknownFileFormat, MatReadError, ZstdError, *_GENERIC_DECODER_ERRORS)
    with (
        wrap_read_errors(path, f"a {path.suffix.lower()} file", "Export it again", errors=errors),
        warnings.catch_warnings(action="ignore"),
    ):
        yield
