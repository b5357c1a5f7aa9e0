"""``ct suggest``: select the patches of a scan that are most useful to annotate."""

import logging
import re
from os import PathLike
from pathlib import Path

import numpy as np
from scipy.special import softmax

from plyscope.core.errors import InputError
from plyscope.core.io.atomic import create_directory_atomically, require_unused_path
from plyscope.core.io.csv_writer import write_csv
from plyscope.core.progress import track_progress
from plyscope.core.schema import Record
from plyscope.ct.bundle import ModelSource, load_model
from plyscope.ct.config import SegmentConfig, SuggestConfig
from plyscope.ct.imaging.filters import smooth_image
from plyscope.ct.io.registry import ScanSource, open_scan
from plyscope.ct.io.writers import write_png_patch
from plyscope.ct.reporting.images import convert_to_8_bit
from plyscope.ct.segmentation.segmenter import Segmenter
from plyscope.ct.specimen.detection import Specimen, detect_specimen
from plyscope.ct.types import Array
from plyscope.ct.volume import SYNTHETIC_MARKER, Scan

_CANDIDATES_PER_PATCH = 12
_MIN_SPECIMEN_COVERAGE = 0.98
_CORRELATION_LENGTH_SLICES = 32  # within this distance along z, one position shows mostly the same voids
logger = logging.getLogger(__name__)


class Suggestion(Record):
    """One suggested patch.

    Attributes
    ----------
    file
        Its file name in ``images/``.
    z, y, x
        The index of its first voxel in the scan.
    uncertainty
        The fraction of its pixels that the model expects to misclassify, or None without a model.
    """

    file: str
    z: int
    y: int
    x: int
    uncertainty: float | None


def suggest(
    scan: ScanSource,
    out: str | PathLike[str],
    model: ModelSource | None = None,
    config: SuggestConfig | None = None,
) -> list[Suggestion]:
    """Select diverse patches inside the specimen, and write ``images/``, ``masks/`` and ``patches.csv``.

    Parameters
    ----------
    scan
        A file, a directory of slices or an array.
    out
        A new or empty output directory, such as a dataset's ``train/``. Its ``masks/`` is left empty.
    model
        If given, patches on which this model is uncertain are preferred.
    config
        The read options, and the number and size of the patches.

    Returns
    -------
    list of Suggestion
        The rows of ``patches.csv``. There are fewer than ``config.count`` if no more patches fit.

    Raises
    ------
    InputError
        If the scan or the model is invalid, no patch fits in the specimen, or `out` is in use.
    """
    config = config or SuggestConfig()
    require_unused_path(Path(out))
    volume = open_scan(scan, config)
    segmenter = None if model is None else Segmenter(volume, load_model(model), SegmentConfig())
    specimen = segmenter.specimen if segmenter else detect_specimen(volume, SegmentConfig())
    positions, images = _sample_candidates(volume, specimen, config)
    uncertainties = _estimate_uncertainties(segmenter, positions, images) if segmenter else None
    selected = sorted(_select_diverse_patches(positions, images, uncertainties, config.count))
    if len(selected) < config.count:
        message = "%s: only %d of %d patches fit in the specimen without overlap."
        logger.warning(message, volume.source, len(selected), config.count)

    # Annotation tools read 8-bit images. One window for all patches keeps their intensities comparable.
    low, high = (0, 255) if volume.dtype == np.uint8 else np.quantile(images[:, ::2, ::2], [0.0001, 0.9995])
    stem = re.sub(r"[^\w-]", "-", Path(volume.source or "scan").resolve().stem)[:60]
    header = SYNTHETIC_MARKER if volume.synthetic else ""
    suggestions = []
    with create_directory_atomically(Path(out)) as output_directory:
        (output_directory / "images").mkdir()
        (output_directory / "masks").mkdir()
        for index in selected:
            z, y, x = positions[index].tolist()
            name = f"{stem}_z{z:04d}_y{y:04d}_x{x:04d}.png"
            image = convert_to_8_bit(images[index], low, high)
            write_png_patch(output_directory / "images" / name, image, volume.voxel_size, header)
            uncertainty = None if uncertainties is None else float(uncertainties[index])
            suggestions.append(Suggestion(file=name, z=z, y=y, x=x, uncertainty=uncertainty))
        rows = (dict(suggestion).values() for suggestion in suggestions)
        write_csv(output_directory / "patches.csv", list(Suggestion.model_fields), rows)
    return suggestions


def _sample_candidates(scan: Scan, specimen: Specimen, config: SuggestConfig) -> tuple[Array, Array]:
    """Sample patches inside the specimen from a grid with a random offset in each slice.

    Returns their (candidates, 3) positions and their (candidates, rows, columns) intensities.
    """
    rng = np.random.default_rng(config.seed)
    height, width = np.minimum(config.size, scan.shape[1:])
    z_positions = np.linspace(specimen.slices[0], specimen.slices[-1], 2 * config.count)
    slice_indices = np.unique(z_positions.round()).astype(int)
    candidates_per_slice = -(-_CANDIDATES_PER_PATCH * config.count // len(slice_indices))
    positions, images = [], []
    with track_progress("Searching", len(slice_indices), "slice") as advance:
        for z in slice_indices.tolist():
            image = scan[z]
            mask = specimen.get_mask(z, image)
            mask = np.ones(image.shape, bool) if mask is None else mask
            grid = []
            for axis, length in enumerate((height, width)):
                occupied = np.flatnonzero(mask.any(axis=1 - axis))
                start, stop = (occupied[0], occupied[-1] + 1) if len(occupied) else (0, 0)
                offset = rng.integers((stop - start) % length + 1)
                grid.append(range(start + offset, stop - length + 1, length))
            windows = [np.s_[y : y + height, x : x + width] for y in grid[0] for x in grid[1]]
            windows = [
                window
                for window in windows
                if mask[window].mean() > _MIN_SPECIMEN_COVERAGE and np.ptp(image[window].astype(float))
            ]
            for index in rng.permutation(len(windows))[:candidates_per_slice]:
                positions.append((z, windows[index][0].start, windows[index][1].start))
                images.append(image[windows[index]].copy())
            advance(1)
    if not positions:
        cause = f"no patch of {height} × {width} pixels fits in the specimen"
        raise InputError(cause, scan.source, "Lower --size")
    return np.array(positions), np.array(images)


def _estimate_uncertainties(segmenter: Segmenter, positions: Array, images: Array) -> Array:
    """Return one minus the mean probability of the most probable phase, for each candidate."""
    uncertainties = []
    for (_, y, x), image in zip(positions, images, strict=True):
        corrected = segmenter.calibration.correct_cupping(
            image, np.s_[y : y + image.shape[0], x : x + image.shape[1]]
        )
        probabilities = softmax(segmenter.calibration.predict_logits(corrected), axis=-1)
        uncertainties.append(1 - probabilities.max(axis=-1).mean())
    return np.array(uncertainties)


def _select_diverse_patches(
    positions: Array, images: Array, uncertainties: Array | None, count: int
) -> list[int]:
    """Select indices by farthest-point sampling of intensity features, weighted by squared uncertainty."""
    features = []
    for image in images:
        smoothed = smooth_image(image)
        gradients = [np.abs(np.diff(smoothed, axis=axis)).mean() for axis in (0, 1) if image.shape[axis] > 1]
        features.append([*np.quantile(smoothed, [0.002, 0.02, 0.1, 0.3, 0.9]), *gradients])
    standardized = (features - np.mean(features, axis=0)) / np.maximum(np.std(features, axis=0), 1e-30)
    weights = np.ones(len(positions)) if uncertainties is None else (uncertainties + 1e-9) ** 2
    min_distances = np.full(len(positions), np.linalg.norm(standardized, axis=1).max() + 1)
    selected: list[int] = []
    while len(selected) < min(count, len(positions)):
        is_selected = np.isin(np.arange(len(positions)), selected)
        index = int(np.argmax(np.where(is_selected, -1, min_distances * weights)))
        selected.append(index)
        separations = np.abs(positions - positions[index]) / [_CORRELATION_LENGTH_SLICES, *images.shape[1:]]
        feature_distances = np.linalg.norm(standardized - standardized[index], axis=1)
        min_distances = np.minimum(min_distances, feature_distances * np.minimum(separations.max(axis=1), 1))
    return selected
