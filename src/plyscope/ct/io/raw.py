"""Contiguous, uncompressed voxels: raw files, and the data sections of other formats."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.config import ReadConfig
from plyscope.ct.types import Array
from plyscope.ct.volume import Scan, format_shape, validate_shape


def create_slice_reader(
    path: Path,
    shape: tuple[int, int, int],
    dtype: np.dtype[Any],
    offset_bytes: int = 0,
    *,
    exact_size: bool = False,
) -> Callable[[int], Array]:
    """Check a file's size, and return a function that reads one slice from it.

    The function uses plain reads, because the pages of a memory map count as resident memory.

    Parameters
    ----------
    path
        The file, with its voxels in C order.
    shape
        (slices, rows, columns).
    dtype
        The voxel type, with its byte order.
    offset_bytes
        The position of the first voxel.
    exact_size
        Also reject a file that has bytes after the last voxel.

    Returns
    -------
    Callable
        Maps a slice index to its voxels, of shape (rows * columns,). It is thread-safe.

    Raises
    ------
    InputError
        If `shape` is outside the limits, or does not match the file's size.
    """
    validate_shape(shape, path)
    expected_bytes, file_bytes = offset_bytes + math.prod(shape) * dtype.itemsize, path.stat().st_size
    if file_bytes < expected_bytes or (exact_size and file_bytes != expected_bytes):
        cause = (
            f"has {file_bytes:,} bytes; expected {expected_bytes:,} "
            f"for {format_shape(shape)} {dtype.name} voxels"
        )
        hint = "Check the shape and dtype"
        if file_bytes < expected_bytes:
            hint += ", and that the file is not truncated"
        raise InputError(cause, path, hint)
    pixel_count = shape[1] * shape[2]
    slice_bytes = pixel_count * dtype.itemsize
    return lambda z: np.fromfile(path, dtype, pixel_count, offset=offset_bytes + z * slice_bytes)


def open_raw(path: Path, config: ReadConfig) -> Scan:
    """Open a file of voxels that has no header.

    Parameters
    ----------
    path
        The file.
    config
        Its shape, dtype and byte order.

    Returns
    -------
    Scan
        The uncalibrated scan.

    Raises
    ------
    InputError
        If the shape or dtype is missing, or does not match the file's size.
    """
    if not (config.shape and config.dtype):
        raise InputError("a raw file requires both shape and dtype", path, "Give --shape and --dtype")
    dtype = np.dtype(config.dtype).newbyteorder(config.byte_order)
    read_slice = create_slice_reader(path, config.shape, dtype, exact_size=True)
    return Scan(path, config.shape, dtype, read_slice, files=[path])
