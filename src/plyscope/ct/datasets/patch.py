"""Annotated patches and datasets in memory."""

import hashlib
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.imaging.tiling import split_into_windows
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, VoxelSize

PIXEL_SIZE_TOLERANCE = 0.1  # relative
# Matches stems such as SCAN_z0012_y0100_x0200, z0150_y042_x083 and x110.
_POSITION_PATTERN = re.compile(r"(?:(?P<scan>.+?)_)??[xyz](?P<slice>\d+)(?:_y(?P<y>\d+)_x(?P<x>\d+))?")


@dataclass(frozen=True, eq=False)
class Patch:
    """An annotated 2-D image.

    Attributes
    ----------
    path
        The image file. A stem such as ``SCAN_z0012_y0100_x0200`` identifies the scan and the slice.
    image
        Intensities, of shape (rows, columns).
    labels
        Labels of the same shape, with `OUTSIDE_LABEL` for unlabelled pixels.
    voxel_size
        (z, y, x) in µm, if the file is calibrated.
    synthetic
        Whether plyscope generated the image.
    origin
        The (y, x) position of `image` in the file, if it is a tile.
    """

    path: Path
    image: Array
    labels: Labels
    voxel_size: VoxelSize | None = None
    synthetic: bool = False
    origin: tuple[int, int] = (0, 0)

    @property
    def scan_key(self) -> tuple[str, str]:
        """The scan name (empty if unknown) and the dtype. Patches with one key have one intensity scale."""
        match = _POSITION_PATTERN.fullmatch(self.path.stem)
        scan_name = match["scan"] if match else None
        return scan_name or "", self.image.dtype.name

    @property
    def slice_index(self) -> int | None:
        """The slice index in the file name, if there is one."""
        match = _POSITION_PATTERN.fullmatch(self.path.stem)
        return int(match["slice"]) if match else None

    @property
    def position(self) -> tuple[int, int]:
        """The (y, x) of the first pixel in its slice. A file whose name has none is a whole slice."""
        match = _POSITION_PATTERN.fullmatch(self.path.stem)
        y, x = (int(match["y"]), int(match["x"])) if match and match["y"] else (0, 0)
        return y + self.origin[0], x + self.origin[1]


@dataclass
class Dataset:
    """The splits of a dataset.

    Attributes
    ----------
    phases
        The name of each label, starting with the background.
    train
        The training patches.
    control
        The validation patches.
    test
        The test patches by region: each subdirectory of ``test/``, or ``test/`` itself.
    """

    phases: tuple[str, ...]
    train: list[Patch]
    control: list[Patch]
    test: dict[str, list[Patch]]

    @property
    def hash(self) -> str:
        """The SHA-256 of the decoded patches, which does not depend on file formats or names."""
        digest = hashlib.sha256(repr(self.phases).encode())
        for split in (self.train, self.control, *self.test.values()):
            digest.update(repr([(patch.image.shape, patch.voxel_size) for patch in split]).encode())
            for patch in split:
                digest.update(patch.image.tobytes() + patch.labels.tobytes())
        return digest.hexdigest()

    @property
    def pixel_size_um(self) -> tuple[float, float] | None:
        """The (y, x) size of calibrated training and control pixels. Raises `InputError` if they differ."""
        sizes = [
            (patch.path, patch.voxel_size[1:]) for patch in self.train + self.control if patch.voxel_size
        ]
        if not sizes:
            return None
        first_path, first_size = sizes[0]
        for path, size in sizes:
            if not is_same_pixel_size(size, first_size):
                cause = f"has a pixel size of {size[1]:g} µm, but {first_path.name} has {first_size[1]:g} µm"
                raise InputError(cause, path, "Train on one resolution, or override both with --voxel-size")
        return first_size


def is_same_pixel_size(first: tuple[float, ...], second: tuple[float, ...]) -> bool:
    """Test whether two pixel sizes agree within `PIXEL_SIZE_TOLERANCE` on every axis.

    Parameters
    ----------
    first, second
        The size along each axis, in one unit.

    Returns
    -------
    bool
        Whether they agree.

    Examples
    --------
    >>> is_same_pixel_size((8.0, 8.0), (8.24, 8.24)), is_same_pixel_size((8.0, 8.0), (8.0, 10.0))
    (True, False)
    """
    return all(math.isclose(a, b, rel_tol=PIXEL_SIZE_TOLERANCE) for a, b in zip(first, second, strict=True))


def count_labels(patches: list[Patch], phase_count: int) -> Array:
    """Count the pixels of each phase.

    Parameters
    ----------
    patches
        The patches.
    phase_count
        The number of phases, with the background.

    Returns
    -------
    Array
        Pixel counts, of shape (phase_count,).
    """
    counts = (np.bincount(patch.labels.ravel(), minlength=256)[:phase_count] for patch in patches)
    return sum(counts, np.zeros(phase_count, int))


def tile_patch(patch: Patch, tile_size_px: int) -> list[Patch]:
    """Split a patch into tiles of equal size.

    Parameters
    ----------
    patch
        The patch.
    tile_size_px
        The approximate side length of a tile.

    Returns
    -------
    list
        The tiles that have labelled pixels, in row-major order.
    """
    rows, columns = patch.image.shape
    windows = split_into_windows(slice(0, rows), slice(0, columns), tile_size_px)
    top, left = patch.origin
    tiles = [
        replace(
            patch,
            image=patch.image[y, x],
            labels=patch.labels[y, x],
            origin=(top + int(y.start), left + int(x.start)),
        )
        for y, x in windows
    ]
    return [tile for tile in tiles if (tile.labels != OUTSIDE_LABEL).any()]
