"""Loading and validation of a dataset directory.

The layout is ``train/{images,masks}/``, with optional ``control/``, ``test/`` and ``phases.yaml``.
"""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.datasets.annotations.index import AnnotationIndex, list_patch_images
from plyscope.ct.datasets.annotations.masks import (
    STROKES_ENDING,
    WATERSHED_ENDING,
    MaskError,
    ValidationRule,
    read_mask_values,
)
from plyscope.ct.datasets.overlap import require_disjoint_splits
from plyscope.ct.datasets.patch import Dataset, Patch, count_labels
from plyscope.ct.datasets.splitting import split_train_control, warn_if_correlated
from plyscope.ct.io.registry import list_image_files, open_scan
from plyscope.ct.phases import BACKGROUND, DEFAULT_PHASES, Phases, read_phases
from plyscope.ct.types import OUTSIDE_LABEL

MAX_SPLIT_PIXELS = 500_000_000
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SplitEntry:
    """The result of reading one file of a split: a patch or an error.

    Attributes
    ----------
    path
        The image, or a mask that has no image.
    patch
        The patch, if the image and its annotations are valid.
    error
        Otherwise, the error.
    violated_rule
        The rule under which the pipeline's validation reports `error`.
    """

    path: Path
    patch: Patch | None = None
    error: InputError | None = None
    violated_rule: ValidationRule | None = None


def load_dataset(dataset_directory: Path) -> Dataset:
    """Load and validate a dataset. Without ``control/``, a control set is split off the training patches.

    Parameters
    ----------
    dataset_directory
        The directory that holds ``train/``.

    Returns
    -------
    Dataset
        The dataset.

    Raises
    ------
    InputError
        If a file is invalid, the training or control split lacks a phase, or two splits overlap.
    """
    train_directory, control_directory = dataset_directory / "train", dataset_directory / "control"
    if not train_directory.is_dir():
        hint = "A dataset holds train/images/ and train/masks/"
        raise InputError("has no train/ directory", dataset_directory, hint)
    phases = load_dataset_phases(dataset_directory)
    train = load_split(train_directory, phases)
    _require_all_phases(train, phases, train_directory)
    if control_directory.is_dir():
        control = load_split(control_directory, phases)
        _require_all_phases(control, phases, control_directory)
    else:
        train, control = split_train_control(train, len(phases.names))
    regions = find_regions(dataset_directory / "test")
    test = {name: load_split(directory, phases) for name, directory in regions.items()}
    test_patches = [patch for patches in test.values() for patch in patches]
    require_disjoint_splits({"train": train, "control": control, "test": test_patches})
    warn_if_correlated(train, control)
    return Dataset(phases.names, train, control, test)


def load_dataset_phases(dataset_directory: Path, fallback: Phases | None = None) -> Phases:
    """Read a dataset's phases.yaml, or choose default phases.

    Parameters
    ----------
    dataset_directory
        The dataset.
    fallback
        The phases to use if there is no phases.yaml. Without it, black-and-white training masks give the
        one phase ``void``, and other masks give `DEFAULT_PHASES`.

    Returns
    -------
    Phases
        The phases.

    Raises
    ------
    InputError
        If phases.yaml, or a mask that has to be read, is invalid.
    """
    for filename in ("phases.yaml", "phases.yml"):
        if (dataset_directory / filename).is_file():
            return read_phases(dataset_directory / filename)
    if fallback:
        return fallback
    if _has_only_binary_masks(dataset_directory / "train" / "masks"):
        log.info("%s: no phases.yaml, and the masks are binary, so white is void.", dataset_directory)
        return Phases.from_mask_values({BACKGROUND: 0, "void": 255})
    return Phases.from_mask_values(DEFAULT_PHASES)


def find_regions(split_directory: Path) -> dict[str, Path]:
    """Find the regions of a split.

    Parameters
    ----------
    split_directory
        The split, which need not exist.

    Returns
    -------
    dict
        Directories by name: the split itself if it holds ``images/``, or else each subdirectory that does.
    """
    if (split_directory / "images").is_dir():
        return {split_directory.name: split_directory}
    return {images.parent.name: images.parent for images in sorted(split_directory.glob("*/images"))}


def load_split(split_directory: Path, phases: Phases) -> list[Patch]:
    """Load the patches of a split or a region.

    Parameters
    ----------
    split_directory
        The directory that holds ``images/`` and ``masks/``.
    phases
        The dataset's phases.

    Returns
    -------
    list
        The patches that have labelled pixels, in natural order of their names.

    Raises
    ------
    InputError
        For the first invalid file, or if no patch has labelled pixels.
    """
    image_directory = split_directory / "images"
    if not image_directory.is_dir():
        raise InputError("has no images/ directory", split_directory, "A split holds images/ and masks/")
    entries = read_split_entries(split_directory, phases)
    for entry in entries:
        if entry.error:
            raise entry.error
    patches = [
        entry.patch for entry in entries if entry.patch and (entry.patch.labels != OUTSIDE_LABEL).any()
    ]
    if not patches:
        raise InputError(
            "holds no labelled images", image_directory, "Add TIFF or PNG images and their masks"
        )
    return patches


def read_split_entries(split_directory: Path, phases: Phases) -> list[SplitEntry]:
    """Read every file of a split, and record each file's error instead of stopping at the first.

    Parameters
    ----------
    split_directory
        The directory that holds ``images/`` and ``masks/``.
    phases
        The dataset's phases.

    Returns
    -------
    list
        One entry per image, and then one per mask that has no image.

    Raises
    ------
    InputError
        If the annotations cannot be indexed, or the split exceeds `MAX_SPLIT_PIXELS`.
    """
    annotations = AnnotationIndex(split_directory, phases)
    entries, pixel_count = [], 0
    for image_path in list_patch_images(split_directory):
        try:
            patch = _read_patch(image_path, annotations)
        except InputError as error:
            rule = error.violated_rule if isinstance(error, MaskError) else "readable"
            entries.append(SplitEntry(image_path, error=error, violated_rule=rule))
            continue
        entries.append(SplitEntry(image_path, patch))
        pixel_count += patch.image.size
        if pixel_count > MAX_SPLIT_PIXELS:
            cause = f"exceeds the limit of {MAX_SPLIT_PIXELS:,} pixels per split"
            raise InputError(cause, split_directory, "Use fewer or smaller images")
    for mask_path in sorted(annotations.find_unpaired_masks()):
        unpaired_error = InputError(
            "is a mask without an image", mask_path, "Add the image, or remove the mask"
        )
        entries.append(SplitEntry(mask_path, error=unpaired_error, violated_rule="paired"))
    return entries


def _read_patch(image_path: Path, annotations: AnnotationIndex) -> Patch:
    scan = open_scan(image_path)
    if len(scan) > 1:
        raise InputError(f"is a stack of {len(scan)} slices", image_path, "Save one image per file")
    image = scan[0]
    labels = annotations.read_labels(image_path, image.shape)
    return Patch(image_path, image, labels, scan.voxel_size, scan.synthetic)


def _has_only_binary_masks(mask_directory: Path) -> bool:
    """Test whether the masks hold only 0 and 255, and none is named as a per-phase or watershed mask."""
    paths = list_image_files(mask_directory) if mask_directory.is_dir() else []
    per_phase_endings = [f"_{name}{ending}" for name in DEFAULT_PHASES for ending in ("", STROKES_ENDING)]
    if not paths or any(path.stem.lower().endswith((*per_phase_endings, WATERSHED_ENDING)) for path in paths):
        return False
    return all(np.isin(read_mask_values(path)[0], (0, 255)).all() for path in paths)


def _require_all_phases(patches: list[Patch], phases: Phases, split_directory: Path) -> None:
    for name, pixel_count in zip(phases.names, count_labels(patches, len(phases.names)), strict=True):
        if pixel_count == 0:
            hint = "Annotate it, or list only the annotated phases, and their mask values, in phases.yaml"
            raise InputError(f"no pixel is labelled {name!r}", split_directory / "masks", hint)
