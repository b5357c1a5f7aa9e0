"""The intensities of air and material, estimated from a few slices without a model."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from plyscope.core.errors import InputError
from plyscope.ct.imaging.histogram import find_material_peak
from plyscope.ct.types import Array
from plyscope.ct.volume import Scan

_MAX_PROBE_SLICES = 12
_MAX_PROBE_PIXELS = 50_000_000
_BLOCK_SIZES_PX = (4, 8, 16)  # larger blocks are tried only if noise hides the contrast in smaller ones
_MIN_BLOCKS_PER_SIDE = 8
_MIN_LENGTH_PX = 64  # a smaller image cannot show a face apart from a pore's wall
_MIN_CONTRAST_TO_PEAK_WIDTH = 5


@dataclass(frozen=True)
class IntensityLevels:
    """The intensities that separate the specimen from its surroundings.

    Attributes
    ----------
    air, material
        The intensities of the darkest large phase, and of the specimen's material.
    padding
        The constant outside a round field of view, if the slices have one.
    is_air_measured
        If False, the slices show no air, and `air` is an arbitrary level well below the material.
    """

    air: float
    material: float
    padding: float | None = None
    is_air_measured: bool = True


def select_probe_slices(scan: Scan, slices: range) -> list[int]:
    """Return up to 12 evenly spaced indices from `slices`; fewer if the slices of `scan` are large."""
    count = min(_MAX_PROBE_SLICES, len(slices), max(_MAX_PROBE_PIXELS // (scan.shape[1] * scan.shape[2]), 3))
    return [slices[int((index + 0.5) * len(slices) / count)] for index in range(count)]


def find_nonconstant_slices(scan: Scan) -> range:
    """Return the slices of `scan` without the constant ones at its ends, or raise `InputError` if none."""

    def find_first_slice(order: range) -> int | None:
        return next((z for z in order if (image := scan[z]).min() < image.max()), None)

    first = find_first_slice(range(len(scan)))
    if first is None:
        raise InputError("is blank: each slice has a constant intensity", scan.source, "Check the export")
    return range(first, (find_first_slice(range(first, len(scan))[::-1]) or first) + 1)


def read_probe_images(scan: Scan, slices: range) -> list[Array]:
    """Read the probe slices and both ends of `slices`, and drop those that are constant."""
    images = [scan[z] for z in sorted({slices[0], slices[-1], *select_probe_slices(scan, slices)})]
    return [image for image in images if image.min() < image.max()]


def average_blocks(image: Array, size: int) -> Array:
    """Return the float32 mean of each whole `size` × `size` block of `image`.

    Examples
    --------
    >>> average_blocks(np.array([[1, 3, 9], [5, 7, 9]]), 2).tolist()
    [[4.0]]
    """
    rows, columns = (length // size for length in image.shape)
    row_sums = image[: rows * size, : columns * size].reshape(rows, size, -1).sum(axis=1, dtype=np.float32)
    return np.asarray(sum(row_sums[:, offset::size] for offset in range(size)) / np.float32(size**2))


def estimate_levels(images: list[Array]) -> IntensityLevels | None:
    """Estimate the intensities of air and material.

    Parameters
    ----------
    images
        The result of `read_probe_images`.

    Returns
    -------
    IntensityLevels or None
        None if nothing is clearly darker than the material, and there is no padding either.
    """
    corners = np.array([[image[:3, :3], image[:3, -3:], image[-3:, :3], image[-3:, -3:]] for image in images])
    padding = float(corners.flat[0]) if corners.min() == corners.max() else None
    fallback = None
    for size in _BLOCK_SIZES_PX:
        if min(images[0].shape) < _MIN_BLOCKS_PER_SIDE * size or max(images[0].shape) < _MIN_LENGTH_PX:
            break
        blocks = np.array([average_blocks(image, size) for image in images])
        is_valid = np.ones(blocks.shape, bool)
        if padding is not None:
            in_view = np.array([average_blocks(image == padding, size) < 0.3 for image in images])
            is_valid = ndimage.minimum_filter(in_view, (1, 3, 3), mode="nearest")
        if not is_valid.any():
            break
        levels = _separate_levels(blocks, is_valid)
        # Larger blocks also resolve the material's own layers, so there the air must fill a corner.
        corner_level = np.median(blocks[:, [0, 0, -1, -1], [0, -1, 0, -1]], axis=0).min()
        if levels and (size == _BLOCK_SIZES_PX[0] or corner_level < 0.75 * levels[0] + 0.25 * levels[1]):
            return IntensityLevels(*levels, padding)
        if padding is not None and fallback is None:
            material, peak_width = find_material_peak(blocks[is_valid])
            fallback = IntensityLevels(material - (20 * peak_width or 1.0), material, padding, False)
    return fallback


def _separate_levels(blocks: Array, is_valid: Array) -> tuple[float, float] | None:
    """Return the intensities of air and material, if the valid `blocks` show both."""
    values = blocks[is_valid]
    # A small corner of air may be visible in a single slice.
    minimum = min(
        np.quantile(image[mask], 0.003) for image, mask in zip(blocks, is_valid, strict=True) if mask.any()
    )
    noise = np.median(np.abs(np.diff(blocks, axis=2))[is_valid[..., 1:]])
    bright_values = values[values > minimum + 6 * noise]
    if len(bright_values) <= 0.01 * len(values):
        return None
    # The specimen is what fills the centre of the image, if anything does. A holder lies around it.
    threshold = minimum + 0.4 * (np.quantile(bright_values, 0.8) - minimum)
    rows, columns = (slice(size // 4, size - size // 4) for size in blocks.shape[1:])
    central_values = blocks[:, rows, columns][is_valid[:, rows, columns]]
    is_center_filled = (central_values > threshold).sum() > 0.15 * len(central_values)
    candidates = central_values if is_center_filled else values
    material, peak_width = find_material_peak(candidates[candidates > threshold])
    air = float(np.median(values[values <= minimum + 0.35 * (material - minimum)]))
    return (air, material) if material - air > _MIN_CONTRAST_TO_PEAK_WIDTH * peak_width else None
