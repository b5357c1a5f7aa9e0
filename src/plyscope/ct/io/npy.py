"""NumPy's .npy format."""

import threading
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from plyscope.core.errors import wrap_read_errors
from plyscope.ct.io.raw import create_slice_reader
from plyscope.ct.types import Array
from plyscope.ct.volume import DAMAGED_FILE_HINT, Scan, get_volume_shape

# The header is a Python literal, so NumPy can pass on the errors of Python's tokenizer and parser.
_NPY_ERRORS = (ValueError, TypeError, OverflowError, SyntaxError, TokenError)
_FORTRAN_BLOCK_BYTES = 128 * 2**20


def open_npy(path: Path) -> Scan:
    """Open an array that `numpy.save` wrote.

    Parameters
    ----------
    path
        The file, with shape (slices, rows, columns) or (rows, columns), in C or Fortran order.

    Returns
    -------
    Scan
        The uncalibrated scan.

    Raises
    ------
    InputError
        If the file is damaged or truncated, or holds pickled objects.
    """
    with wrap_read_errors(path, "a NumPy array", DAMAGED_FILE_HINT, errors=_NPY_ERRORS):
        # Only for the header: accessing the voxels would raise SIGBUS if the file is truncated meanwhile.
        memory_map = np.lib.format.open_memmap(path, mode="r")
    shape = get_volume_shape(memory_map.shape, path)
    create_reader = create_slice_reader if memory_map.flags.c_contiguous else _create_fortran_reader
    read_slice = create_reader(path, shape, memory_map.dtype, memory_map.offset)
    return Scan(path, shape, memory_map.dtype, read_slice, files=[path])


def _create_fortran_reader(
    path: Path, shape: tuple[int, int, int], dtype: np.dtype[Any], offset_bytes: int
) -> Callable[[int], Array]:
    """Return a slice reader that caches blocks of slices, since each slice is spread over the whole file."""
    slice_count, row_count, column_count = shape
    block_length = max(_FORTRAN_BLOCK_BYTES // max(row_count * column_count * dtype.itemsize, 1), 1)
    lock = threading.Lock()

    @lru_cache(maxsize=2)
    def read_block(start: int) -> Array:
        block = np.empty((min(block_length, slice_count - start), column_count, row_count), dtype)
        with (
            wrap_read_errors(path, "a NumPy array", DAMAGED_FILE_HINT, errors=(ValueError,)),
            path.open("rb") as file,
        ):
            file.seek(offset_bytes)
            for x in range(column_count):
                plane = np.fromfile(file, dtype, row_count * slice_count).reshape(row_count, slice_count)
                block[:, x] = plane[:, start : start + block_length].T
        return block

    def read_slice(z: int) -> Array:
        with lock:
            block = read_block(z - z % block_length)
        return np.array(block[z % block_length].T, order="C")

    return read_slice
