"""A scan as every reader gives it: slices on demand, with what the file says about them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from plyscope.core.errors import InputError, Source, wrap_read_errors
from plyscope.ct.types import Array, VoxelSize

SYNTHETIC_MARKER = "plyscope synthetic sample"
MAX_SIDE_PX = 16_384
MAX_SLICES = 100_000
MAX_VOXELS = 2**37


@dataclass
class Scan:
    source: Source
    shape: tuple[int, int, int]
    dtype: np.dtype[Any]
    read_slice: Callable[[int], Array]  # safe to call from several threads
    voxel_size: VoxelSize | None = None
    files: list[Path] = field(default_factory=list)
    info: str = ""  # free text in the header, where plyscope leaves its own marks

    def __post_init__(self) -> None:
        validate_shape(self.shape, self.source)
        if self.dtype.kind not in "buif":
            raise InputError(f"holds {self.dtype} values, not grey values", self.source)

    @property
    def synthetic(self) -> bool:
        return SYNTHETIC_MARKER in self.info

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, z: int) -> Array:
        with wrap_read_errors(self.source, "a scan", f"Slice {z} is damaged: copy or export the scan again"):
            image = self.read_slice(z).reshape(self.shape[1:])
        if image.dtype.kind == "f" and not np.isfinite(image).all():
            cause = f"slice {z} holds NaN or infinite values"
            raise InputError(cause, self.source, "Replace them with the grey value of air, or crop them off")
        return image.astype(np.uint8 if image.dtype == bool else image.dtype.newbyteorder("="), copy=False)

    def __iter__(self) -> Iterator[Array]:
        return (self[z] for z in range(len(self)))


def validate_shape(shape: tuple[int, ...], source: Source) -> None:
    size = " × ".join(map(str, shape))
    if min(shape) < 1:
        raise InputError(f"is empty ({size} voxels)", source)
    if shape[0] > MAX_SLICES or max(shape[1:]) > MAX_SIDE_PX or math.prod(shape) > MAX_VOXELS:
        limits = f"{MAX_SLICES:,} slices, {MAX_SIDE_PX:,} pixels a side and {MAX_VOXELS:,} voxels"
        hint = "Check the header, or split the scan"
        raise InputError(f"claims {size} voxels, past the limits of {limits}", source, hint)


def get_volume_shape(shape: tuple[int, ...], source: Source) -> tuple[int, int, int]:
    """Slices, rows and columns of an array of two or three dimensions."""
    if len(shape) == 3 and shape[2] in (3, 4):
        raise _create_color_error(source)
    if len(shape) not in (2, 3):
        raise InputError(f"has shape {shape}; a scan has slices, rows and columns", source)
    return (shape[0] if len(shape) == 3 else 1), shape[-2], shape[-1]


def _create_color_error(source: Source) -> InputError:
    return InputError("is a colour picture, not a CT scan", source, "Export the scan's grey values")


def convert_to_grayscale(picture: Array, source: Source) -> Array:
    """The grey of a picture that was saved with three equal channels, and perhaps alpha."""
    if picture.ndim == 2:
        return picture
    if picture.shape[-1] >= 3 and (picture[..., :2] != picture[..., 1:3]).any():
        raise _create_color_error(source)
    return picture[..., 0]


def create_scan_from_array(volume: Array, source: Source = "array") -> Scan:
    shape = get_volume_shape(volume.shape, source)
    return Scan(source, shape, volume.dtype, volume.reshape(shape).__getitem__)


def get_complete_voxel_size(voxel_size: VoxelSize | None) -> tuple[float, float, float] | None:
    """The voxel size, if all three sides are known."""
    if voxel_size is None or voxel_size[0] is None:
        return None
    return voxel_size[0], voxel_size[1], voxel_size[2]
