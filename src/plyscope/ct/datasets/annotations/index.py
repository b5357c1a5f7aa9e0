"""Matching of a split's annotations to its images, whichever tools saved them."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.datasets.annotations.masks import (
    COLOR_ENDING,
    STROKES_ENDING,
    WATERSHED_ENDING,
    MaskError,
    merge_phase_masks,
    read_label_mask,
    read_phase_mask,
)
from plyscope.ct.datasets.annotations.via import VIA_SUFFIXES, Region, read_via_regions
from plyscope.ct.datasets.annotations.via_shapes import rasterize_region
from plyscope.ct.io.registry import list_image_files
from plyscope.ct.phases import Phases
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, Mask

# What a mask's stem may append to its image's stem, in order of priority.
_MASK_ENDINGS = (WATERSHED_ENDING, "", STROKES_ENDING, "-mask", "_label", "_labels", COLOR_ENDING)
_TOOL_CONFIG_FILENAME = "config.json"  # PixelAnnotationTool's settings, not VIA annotations
log = logging.getLogger(__name__)


def list_patch_images(split_directory: Path) -> list[Path]:
    """List the images of a split, without the masks that PixelAnnotationTool saves beside them.

    Parameters
    ----------
    split_directory
        The directory that holds ``images/``.

    Returns
    -------
    list
        The files, in natural order.
    """
    return [file for file in list_image_files(split_directory / "images") if not _has_mask_name(file)]


class AnnotationIndex:
    """The annotation files of a split, by the lower-case stem of their image.

    For the image NAME, ``masks/`` holds NAME.png with all phases; or, per phase, PHASE/NAME.png,
    NAME_PHASE.png or regions in a VIA file. The forms can be combined.

    Parameters
    ----------
    split_directory
        The directory that holds ``images/`` and ``masks/``.
    phases
        The dataset's phases.

    Raises
    ------
    InputError
        If two masks have one stem, a subdirectory is not named after a phase, or a VIA file is invalid.
    """

    def __init__(self, split_directory: Path, phases: Phases) -> None:
        self._phases = phases
        self._split_directory = split_directory
        self._mask_directory = split_directory / "masks"
        self._masks = _index_by_stem(
            list(filter(_has_mask_name, list_image_files(split_directory / "images")))
        )
        self._masks_by_label: dict[int, dict[str, Path]] = {}
        self._regions_by_label: dict[int, dict[str, list[Region]]] = defaultdict(dict)
        if self._mask_directory.is_dir():
            self._masks |= _index_by_stem(list_image_files(self._mask_directory))
            for path in _list_visible_paths(self._mask_directory):
                self._index_path(path)

    def find_unpaired_masks(self) -> list[Path]:
        """Return the mask images that are named after no image."""
        stems = {image.stem.lower() for image in list_patch_images(self._split_directory)}
        stems |= {f"{stem}_{name}" for stem in stems for name in self._phases.names}
        valid_stems = {stem + ending for stem in stems for ending in _MASK_ENDINGS}
        indexes = (self._masks, *self._masks_by_label.values())
        return [path for masks in indexes for stem, path in masks.items() if stem not in valid_stems]

    def read_labels(self, image_path: Path, image_shape: tuple[int, ...]) -> Labels:
        """Read and merge all annotations of one image.

        Parameters
        ----------
        image_path
            The image.
        image_shape
            Its (rows, columns).

        Returns
        -------
        Labels
            Labels of `image_shape`, with `OUTSIDE_LABEL` for unlabelled pixels and where phases overlap.

        Raises
        ------
        InputError
            If an annotation is invalid. It is a `MaskError` if one is missing, has another shape or holds
            unknown values.
        """
        stem = image_path.stem.lower()
        phase_names = dict(enumerate(self._phases.names[1:], 1))
        phase_masks: dict[int, Mask] = {}
        unlabeled = np.zeros(image_shape, bool)
        for label, name in phase_names.items():
            directory_masks = self._masks_by_label.get(label, {})
            if path := _find_mask(directory_masks, stem) or _find_mask(self._masks, f"{stem}_{name}"):
                phase_masks[label], unlabeled_in_mask = read_phase_mask(path, label, self._phases)
                _require_shape(unlabeled_in_mask, image_shape, path)
                unlabeled |= unlabeled_in_mask
            elif stem in self._regions_by_label[label]:
                phase_masks[label] = _rasterize_regions(self._regions_by_label[label][stem], image_shape)
        if path := _find_mask(self._masks, stem):
            labels = read_label_mask(path, self._phases)
            _require_shape(labels, image_shape, path)
            phase_masks |= {label: (labels == label) | phase_masks.get(label, False) for label in phase_names}
            unlabeled |= labels == OUTSIDE_LABEL
        elif missing_names := [name for label, name in phase_names.items() if label not in phase_masks]:
            cause = f"has no mask for {', '.join(missing_names)}" if phase_masks else "has no mask"
            raise MaskError(
                "paired", cause, image_path, f"Add one with the same name in {self._mask_directory}"
            )
        labels, overlap_count = merge_phase_masks(phase_masks, unlabeled)
        if overlap_count:
            log.warning(
                "%s: phases overlap in %d pixels, which are left unlabelled.", image_path, overlap_count
            )
        return labels

    def _index_path(self, path: Path) -> None:
        """Index a phase's subdirectory or a VIA file."""
        names = self._phases.names
        label = names.index(path.stem.lower()) if path.stem.lower() in names else None
        if path.is_dir():
            if label is None:
                raise InputError("is not named after a phase", path, f"Use one of: {', '.join(names[1:])}")
            self._masks_by_label[label] = _index_by_stem(list_image_files(path))
        for file in _list_visible_paths(path) if path.is_dir() else [path]:
            if file.suffix.lower() in VIA_SUFFIXES and file.name != _TOOL_CONFIG_FILENAME:
                self._index_via_file(file, label)

    def _index_via_file(self, path: Path, default_label: int | None) -> None:
        """Assign each region to the one phase in its tags, or else to `default_label`, from the file name."""
        names = self._phases.names
        regions_by_stem = read_via_regions(path)
        assigned: dict[tuple[int, str], list[Region]] = defaultdict(list)
        for stem, regions in regions_by_stem.items():
            for region in regions:
                tagged_labels = [label for label, name in enumerate(names) if name in region.tags]
                label = tagged_labels[0] if len(tagged_labels) == 1 else default_label
                if label is None:
                    cause = f"a region of {stem!r} names {len(tagged_labels)} phases; expected 1"
                    hint = (
                        f"Name the file after its phase, or give each region one of: {', '.join(names[1:])}"
                    )
                    raise InputError(cause, path, hint)
                assigned[label, stem].append(region)
        # The file annotates each of its phases in all of its images, also where it has no region.
        for label in {label for label, _ in assigned} | ({default_label} if default_label else set()):
            for stem in regions_by_stem:
                self._regions_by_label[label].setdefault(stem, []).extend(assigned[label, stem])


def _has_mask_name(file: Path) -> bool:
    return file.stem.lower().endswith(STROKES_ENDING)  # all three of PixelAnnotationTool's endings do


def _list_visible_paths(directory: Path) -> list[Path]:
    return sorted(path for path in directory.iterdir() if not path.name.startswith("."))


def _index_by_stem(files: list[Path]) -> dict[str, Path]:
    index: dict[str, Path] = {}
    for file in files:
        if (existing := index.setdefault(file.stem.lower(), file)) != file:
            raise InputError(f"has the same stem as {existing.name}", file, "Remove or rename one of them")
    return index


def _find_mask(masks: dict[str, Path], stem: str) -> Path | None:
    return next((masks[stem + ending] for ending in _MASK_ENDINGS if stem + ending in masks), None)


def _require_shape(mask: Array, image_shape: tuple[int, ...], path: Path) -> None:
    if mask.shape != image_shape:
        cause = f"has shape {mask.shape}, but its image has shape {image_shape}"
        raise MaskError("same_shape", cause, path, "Export it again")


def _rasterize_regions(regions: list[Region], image_shape: tuple[int, ...]) -> Mask:
    mask = np.zeros(image_shape, bool)
    for region in regions:
        region_mask = rasterize_region(region, image_shape)
        if region_mask is None:
            log.warning("%s: ignored a %s, which has no area.", region.source, region.shape["name"])
        else:
            mask |= region_mask
    return mask
