"""Nikon CT Pro volumes: a .vol data file with a .vgi or .xtekct header."""

import math
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from plyscope.core.errors import InputError, wrap_read_errors
from plyscope.core.io.text import read_text_file
from plyscope.core.units import get_micrometers_per_unit
from plyscope.ct.io.raw import create_slice_reader
from plyscope.ct.types import VoxelSize
from plyscope.ct.volume import Scan, format_shape, validate_shape

MAX_HEADER_BYTES = 1_000_000
_DTYPE_KINDS = {"unsigned integer": "u", "signed integer": "i", "integer": "i", "float": "f"}
_HEADER_HINT = "Export the header again"


class _Header(dict[str, str]):
    """The first value of each ``key = value`` line, by lower-case key."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if (size := path.stat().st_size) > MAX_HEADER_BYTES:
            raise InputError(f"has {size:,} bytes; the limit for a header is {MAX_HEADER_BYTES:,}", path)
        for line in read_text_file(path).splitlines():
            key, _, value = line.partition("=")
            self.setdefault(key.strip().lower(), value.strip())

    def __missing__(self, key: str) -> str:
        raise InputError(f"has no line `{key} = ...`", self.path, _HEADER_HINT)

    def parse_integers(self, key: str, count: int) -> list[int]:
        with wrap_read_errors(self.path, f"a header at `{key}`", _HEADER_HINT, errors=(ValueError,)):
            values = [int(word) for word in self[key].split()]
        if len(values) != count or min(values) < 0:
            cause = f"`{key}` is {self[key]!r:.60}; expected {count} non-negative integer(s)"
            raise InputError(cause, self.path, _HEADER_HINT)
        return values

    def parse_integer(self, key: str) -> int:
        return self.parse_integers(key, 1)[0]


def open_vgi(path: Path) -> Scan:
    """Open the volume that a .vgi header describes.

    Parameters
    ----------
    path
        The header. The data file must be in the same directory.

    Returns
    -------
    Scan
        The scan, calibrated if the header has a resolution and a length unit.

    Raises
    ------
    InputError
        If the header is invalid, or the data file is missing or has another size.
    """
    header = _Header(path)
    columns, rows, slices = header.parse_integers("size", 3)
    shape = slices, rows, columns
    if header.get("fileformat", "raw").lower() != "raw":
        cause = f"`fileformat` is {header['fileformat']!r}; expected 'raw'"
        raise InputError(cause, path, "Give the directory of the slices")
    dtype = _parse_vgi_dtype(header)
    data_path = _find_data_file(path, header.get("name", ""), shape)
    offset_bytes = header.parse_integer("skipheader") if "skipheader" in header else 0
    read_slice = create_slice_reader(data_path, shape, dtype, offset_bytes, exact_size=True)
    voxel_size = _parse_voxel_size(header.get("resolution", "").split()[::-1], header.get("unit", ""), path)
    return Scan(path, shape, dtype, read_slice, voxel_size, [path, data_path])


def open_xtekct(path: Path) -> Scan:
    """Open the volume that an .xtekct settings file describes.

    The file does not give the voxel type. It is inferred from the data file's size, which differs among
    CT Pro's three types: uint8, uint16 and float32.

    Parameters
    ----------
    path
        The settings file. The data file must be in the same directory.

    Returns
    -------
    Scan
        The scan, calibrated if the file has a length unit.

    Raises
    ------
    InputError
        If the settings are invalid, or the data file is missing or has another size.
    """
    header = _Header(path)
    slices, rows, columns = (header.parse_integer(f"voxels{axis}") for axis in "zyx")
    shape = slices, rows, columns
    data_path = _find_data_file(path, f"{header.get('name', path.stem)}.vol", shape)
    dtype = np.dtype({1: "u1", 2: "<u2"}.get(data_path.stat().st_size // math.prod(shape), "<f4"))
    read_slice = create_slice_reader(data_path, shape, dtype, exact_size=True)
    sizes = [header[f"voxelsize{axis}"] for axis in "zyx"]
    voxel_size = _parse_voxel_size(sizes, header.get("units", ""), path)
    return Scan(path, shape, dtype, read_slice, voxel_size, [path, data_path])


def _parse_vgi_dtype(header: _Header) -> np.dtype[Any]:
    kind = _DTYPE_KINDS.get(" ".join(header["datatype"].lower().split()))
    if kind is None:
        cause = f"`datatype` is {header['datatype']!r}; expected one of: {', '.join(_DTYPE_KINDS)}"
        raise InputError(cause, header.path)
    bit_count = header.parse_integer("bitsperelement")
    valid_counts = (16, 32, 64) if kind == "f" else (8, 16, 32, 64)
    if bit_count not in valid_counts:
        raise InputError(f"`bitsperelement` is {bit_count}; expected one of {valid_counts}", header.path)
    return np.dtype(f"<{kind}{bit_count // 8}")


def _parse_voxel_size(sizes_zyx: list[str], unit: str, path: Path) -> VoxelSize | None:
    with wrap_read_errors(path, "a header with a voxel size", _HEADER_HINT, errors=(ValueError,)):
        sizes = [float(size.replace(",", ".")) for size in sizes_zyx]
    sizes_um = [float(f"{size * (get_micrometers_per_unit(unit) or 0):.12g}") for size in sizes]
    if len(sizes_um) == 3 and all(0 < size < math.inf for size in sizes_um):
        return sizes_um[0], sizes_um[1], sizes_um[2]
    return None


def _find_data_file(header_path: Path, declared_path: str, shape: tuple[int, int, int]) -> Path:
    """Search only the header's directory: `declared_path` refers to the scanner's disk, and is untrusted."""
    validate_shape(shape, header_path)
    siblings = {file.name.lower(): file for file in header_path.parent.iterdir() if file.is_file()}
    default_name = f"{header_path.stem}.vol"  # both files may have been renamed
    expected_name = PureWindowsPath(declared_path).name or default_name
    for name in (expected_name, default_name):
        if name.lower() in siblings:
            return siblings[name.lower()]
    cause = f"describes {format_shape(shape)} voxels in {expected_name!r}, which is not in its directory"
    raise InputError(cause, header_path, "Put the .vol file beside the header")
