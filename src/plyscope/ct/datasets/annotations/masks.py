"""Mask images: of all phases (by value, palette index or colour), or of one phase."""

from pathlib import Path
from typing import Literal

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.io.bitmap import open_pillow_image
from plyscope.ct.io.registry import READERS, find_reader
from plyscope.ct.io.tiff import read_tiff_values
from plyscope.ct.phases import Phases
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, Mask

type ValidationRule = Literal["readable", "paired", "same_shape", "known_labels"]

# PixelAnnotationTool appends these to an image's stem.
WATERSHED_ENDING = "_watershed_mask"
STROKES_ENDING = "_mask"
COLOR_ENDING = "_color_mask"
_MAX_REPORTED_VALUES = 6


class MaskError(InputError):
    """An invalid annotation, with the validation rule that it violates.

    Parameters
    ----------
    violated_rule
        The rule.
    cause, source, hint
        As for `InputError`.
    """

    def __init__(self, violated_rule: ValidationRule, cause: str, source: Path, hint: str) -> None:
        super().__init__(cause, source, hint)
        self.violated_rule: ValidationRule = violated_rule
        self.args = (violated_rule, *self.args)  # so that it can be passed between processes


def read_mask_values(path: Path, phases: Phases | None = None) -> tuple[Array, bool]:
    """Read a mask image as one integer per pixel.

    Parameters
    ----------
    path
        The mask, in a lossless format.
    phases
        If any of these is encoded by colour, a palette or RGB mask is read as colours even if it is grey.

    Returns
    -------
    values : Array
        int32, of shape (rows, columns).
    is_color : bool
        Whether `values` are 0xRRGGBB colours.

    Raises
    ------
    InputError
        If the file is a JPEG, is damaged, or is not a single image of integers.
    """
    uses_colors = bool(phases and phases.label_by_color)
    pixels = _read_pixels(path, uses_colors)
    if pixels.ndim == 3 and pixels.shape[-1] <= 4:
        if pixels.shape[-1] >= 3 and (uses_colors or not _is_grayscale(pixels)):
            return pixels[..., :3].astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32), True
        pixels = pixels[..., 0]
    if pixels.ndim != 2 or (pixels != np.rint(pixels)).any():
        cause = f"is not a single image of integers (shape {pixels.shape}, dtype {pixels.dtype})"
        raise InputError(cause, path, "Save one mask per image")
    return pixels.astype(np.int32), False


def read_label_mask(path: Path, phases: Phases) -> Labels:
    """Read a mask of all phases.

    Parameters
    ----------
    path
        The mask.
    phases
        The mapping from its values or colours to labels.

    Returns
    -------
    Labels
        Shape (rows, columns), with `OUTSIDE_LABEL` for unlabelled pixels.

    Raises
    ------
    InputError
        If the file is invalid. It is a `MaskError` if a value or colour belongs to no phase.
    """
    values, is_color = read_mask_values(path, phases)
    if is_color:
        label_by_value = {0: phases.label_by_value.get(0, OUTSIDE_LABEL)} | phases.label_by_color
    else:
        # In a binary mask of a dataset with one phase, 255 is that phase. Otherwise 255 and 0 are
        # unlabelled, unless a phase has that value.
        is_binary = (
            len(phases.names) == 2
            and not path.stem.endswith(WATERSHED_ENDING)
            and np.isin(values, (0, 255)).all()
        )
        defaults = {0: OUTSIDE_LABEL, 255: 1 if is_binary else OUTSIDE_LABEL}
        gray_colors = {
            color & 255: label for color, label in phases.label_by_color.items() if color % 0x010101 == 0
        }
        label_by_value = defaults | gray_colors | phases.label_by_value
    if _is_stroke_mask(path):
        label_by_value[0] = OUTSIDE_LABEL
    unique_values, inverse = np.unique(values, return_inverse=True)
    if unknown_values := [value for value in unique_values.tolist() if value not in label_by_value]:
        texts = (
            f"#{value:06x}" if is_color else str(value) for value in unknown_values[:_MAX_REPORTED_VALUES]
        )
        hint = 'List them in phases.yaml, as in `void: 1` or `void: "#0000ff"`'
        raise MaskError(
            "known_labels", f"holds values that belong to no phase: {', '.join(texts)}", path, hint
        )
    return np.array([label_by_value[value] for value in unique_values.tolist()], np.uint8)[inverse]


def read_phase_mask(path: Path, label: int, phases: Phases) -> tuple[Mask, Mask]:
    """Read the mask of one phase.

    Parameters
    ----------
    path
        A binary mask, or a mask from PixelAnnotationTool.
    label
        The phase's label.
    phases
        The dataset's phases, which give PixelAnnotationTool's IDs.

    Returns
    -------
    in_phase, unlabeled : Mask
        Each of shape (rows, columns).

    Raises
    ------
    InputError
        If the file is invalid. It is a `MaskError` if the mask holds more than this phase.
    """
    if path.stem.endswith(WATERSHED_ENDING) or _is_stroke_mask(path):
        labels = read_label_mask(path, phases)
        if not np.isin(labels, (0, label, OUTSIDE_LABEL)).all():
            cause = f"holds IDs other than those of the background and {phases.names[label]!r}"
            raise MaskError("known_labels", cause, path, "List the tool's IDs in phases.yaml")
        return labels == label, labels == OUTSIDE_LABEL
    values, _ = read_mask_values(path)
    if (value_count := len(np.unique(values[values != 0]))) > 1:
        cause = f"is the mask of {phases.names[label]!r}, but has {value_count} non-zero values"
        raise MaskError("known_labels", cause, path, "Use 0 and one other value")
    return values != 0, np.zeros(values.shape, bool)


def merge_phase_masks(phase_masks: dict[int, Mask], unlabeled: Mask) -> tuple[Labels, int]:
    """Merge one mask per phase into labels. A pixel in several phases becomes unlabelled.

    Parameters
    ----------
    phase_masks
        Masks of shape (rows, columns), by label.
    unlabeled
        The pixels that are unlabelled, not background, if they are in no phase.

    Returns
    -------
    labels : Labels
        Shape (rows, columns).
    overlap_count : int
        The number of pixels in several phases.

    Examples
    --------
    >>> void, dry, unlabeled = np.array([[1, 1, 0, 0, 0], [0, 1, 1, 0, 0], [0, 0, 0, 0, 1]], bool)
    >>> merge_phase_masks({1: void, 2: dry}, unlabeled)
    (array([  1, 255,   2,   0, 255], dtype=uint8), 1)
    """
    labels = np.where(unlabeled, OUTSIDE_LABEL, 0).astype(np.uint8)
    for label, mask in phase_masks.items():
        labels[mask] = label
    overlap = np.sum(list(phase_masks.values()), axis=0) > 1
    labels[overlap] = OUTSIDE_LABEL
    return labels, int(overlap.sum())


def _read_pixels(path: Path, uses_colors: bool) -> Array:
    """Decode the stored values, which a scan reader would convert to intensities."""
    reader = find_reader(path)
    if reader is READERS["jpeg"]:
        raise InputError("is a JPEG, whose lossy compression changes mask values", path, "Export it as PNG")
    if reader is READERS["tiff"] and not uses_colors:
        return read_tiff_values(path)
    with open_pillow_image(path) as image:
        pixels = np.asarray(image)
        palette_colors = np.asarray(image.convert("RGB")) if image.mode == "P" else None
    # A grey palette holds the values. With a colour palette, the indices are the values.
    if palette_colors is not None and (uses_colors or _is_grayscale(palette_colors)):
        return palette_colors
    return pixels


def _is_grayscale(pixels: Array) -> bool:
    return bool((pixels[..., :2] == pixels[..., 1:3]).all())


def _is_stroke_mask(path: Path) -> bool:
    """Detect PixelAnnotationTool's brush strokes by the colour mask that the tool always saves with them."""
    color_stem = path.stem.removesuffix(STROKES_ENDING) + COLOR_ENDING
    return path.stem.endswith(STROKES_ENDING) and path.with_stem(color_stem).exists()
