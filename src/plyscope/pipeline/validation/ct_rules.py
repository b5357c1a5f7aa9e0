"""The validation rules for a CT dataset."""

from itertools import chain
from pathlib import Path
from typing import Any

import great_expectations.expectations as gxe

from plyscope.core.errors import InputError
from plyscope.ct.datasets.loading import SplitEntry, find_regions, load_dataset_phases, read_split_entries
from plyscope.ct.datasets.overlap import find_cross_split_overlaps
from plyscope.ct.datasets.patch import count_labels, is_same_pixel_size
from plyscope.pipeline.validation.runner import ValidationTable

# Each rule's description, by the boolean column that holds its outcome.
FILE_RULES = {
    "readable": "each image is readable, with no missing values",
    "paired": "each image has a mask, and each mask an image",
    "same_shape": "each mask has its image's shape",
    "known_labels": "masks contain only the values of phases.yaml",
    "same_spacing": "all images have the same pixel size",
    "separate": "no pixels are in two splits",
}
EMPTY_CLASS_RULE = "no class is empty"


def build_ct_tables(dataset: Path) -> list[ValidationTable]:
    """Read every patch of a CT dataset, and tabulate the properties to validate.

    Parameters
    ----------
    dataset
        The directory that holds train/ and, optionally, control/ and test/.

    Returns
    -------
    list of ValidationTable
        ``ct-files``, with one row per file, if there is any file; and ``ct-classes``, with one row per
        phase of the train and control splits.

    Raises
    ------
    InputError
        If `dataset` has no train/images directory, or its phases.yaml is invalid.
    """
    if not (dataset / "train" / "images").is_dir():
        raise InputError("has no train/images directory", dataset, "See docs/ct-data.md for the layout")
    phases = load_dataset_phases(dataset)
    entries_by_split = {
        split: [
            entry
            for region in find_regions(dataset / split).values()
            for entry in read_split_entries(region, phases)
        ]
        for split in ("train", "control", "test")
    }
    patches_by_split = {
        split: [entry.patch for entry in entries if entry.patch]
        for split, entries in entries_by_split.items()
    }
    overlaps = {second.path: first.path for first, second in find_cross_split_overlaps(patches_by_split)}
    patches = chain.from_iterable(patches_by_split.values())
    pixel_sizes = sorted(patch.voxel_size[1:] for patch in patches if patch.voxel_size)
    median_pixel_size = pixel_sizes[len(pixel_sizes) // 2] if pixel_sizes else None

    tables = []
    if file_rows := [
        _build_file_row(entry, overlaps.get(entry.path), median_pixel_size)
        for entry in chain.from_iterable(entries_by_split.values())
    ]:
        file_rules = {
            rule: gxe.ExpectColumnValuesToBeInSet(column=column, value_set=[True])
            for column, rule in FILE_RULES.items()
        }
        tables.append(ValidationTable("ct-files", file_rows, file_rules))
    class_rows = [
        {"file": str(dataset / split / "masks"), "detail": f"phase {name}", "pixels": int(pixel_count)}
        for split in ("train", "control")
        if (dataset / split).is_dir()
        for name, pixel_count in zip(
            phases.names, count_labels(patches_by_split[split], len(phases.names)), strict=True
        )
    ]
    class_rules = {EMPTY_CLASS_RULE: gxe.ExpectColumnValuesToBeBetween(column="pixels", min_value=1)}
    return [*tables, ValidationTable("ct-classes", class_rows, class_rules)]


def _build_file_row(
    entry: SplitEntry, overlapping_path: Path | None, median_pixel_size: tuple[float, float] | None
) -> dict[str, Any]:
    details = [entry.error.cause] if entry.error else []
    if overlapping_path:
        details.append(f"it overlaps {overlapping_path}")
    voxel_size = entry.patch.voxel_size if entry.patch else None
    same_spacing = True
    if voxel_size and median_pixel_size and not is_same_pixel_size(voxel_size[1:], median_pixel_size):
        same_spacing = False
        details.append(f"pixel size {voxel_size[2]:g} µm; the median is {median_pixel_size[1]:g} µm")
    return {
        "file": str(entry.error.source if entry.error and entry.error.source else entry.path),
        "detail": "; ".join(details),
        **{column: entry.violated_rule != column for column in FILE_RULES},
        "same_spacing": same_spacing,
        "separate": overlapping_path is None,
    }
