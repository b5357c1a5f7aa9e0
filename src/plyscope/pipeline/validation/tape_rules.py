"""The validation rules for a tape dataset."""

from pathlib import Path
from statistics import median
from typing import Any

import great_expectations.expectations as gxe
from great_expectations.expectations.expectation import ColumnMapExpectation

from plyscope.core.errors import InputError
from plyscope.pipeline.validation.runner import ValidationTable
from plyscope.tape import read_profiles
from plyscope.tape.config import MIN_WINDOW_POINTS, DatasetConfig
from plyscope.tape.datasets.dataset import UNKNOWN_CLASS
from plyscope.tape.datasets.loading import compute_profile_fingerprint, list_specimen_files
from plyscope.tape.profiles import MAX_TRUSTED_FILLED_FRACTION

MAX_FILLED_PERCENT = round(100 * MAX_TRUSTED_FILLED_FRACTION)
MAX_SPACING_RATIO = 20

# Each rule's description, by the column that it tests.
RULES = {
    "specimens": "no class is empty",
    "name": f"no class is named {UNKNOWN_CLASS}",
    "unreadable": "each file is readable, with units and few missing values",
    "filled_percent": f"at most {MAX_FILLED_PERCENT}% of the values are missing",
    "spacing_um": f"the spacing is within a factor of {MAX_SPACING_RATIO} of the dataset's median",
    "points": f"profiles have at least {MIN_WINDOW_POINTS} points",
    "copies": "no profile is in two specimens, and so in two splits",
}


def build_tape_tables(dataset: Path, config: DatasetConfig) -> list[ValidationTable]:
    """Read every specimen of a tape dataset, and tabulate the properties to validate.

    Parameters
    ----------
    dataset
        The directory that holds one subdirectory per class.
    config
        How to read the files.

    Returns
    -------
    list of ValidationTable
        ``tape classes``, ``tape files`` and ``tape profiles``, the last two only if they have rows.
        An unreadable file has no row in ``tape profiles``, so it violates only one rule.
    """
    files_by_class = list_specimen_files(dataset)
    class_rows = [
        {"file": str(dataset / name), "specimens": len(paths), "name": name.lower()}
        for name, paths in files_by_class.items()
    ]
    class_rules = _name_rules(
        _expect_between("specimens", 1, None),
        gxe.ExpectColumnValuesToNotBeInSet(column="name", value_set=[UNKNOWN_CLASS]),
    )
    tables = [ValidationTable("tape classes", class_rows, class_rules)]

    path_by_fingerprint: dict[str, Path] = {}
    if file_rows := [
        _build_file_row(path, config, path_by_fingerprint)
        for paths in files_by_class.values()
        for path in paths
    ]:
        tables.append(ValidationTable("tape files", file_rows, _name_rules(_expect_zero("unreadable"))))

    if readable_rows := [row for row in file_rows if not row["unreadable"]]:
        median_spacing = median(row["spacing_um"] for row in readable_rows)
        profile_rules = _name_rules(
            _expect_between("filled_percent", 0, MAX_FILLED_PERCENT),
            _expect_between(
                "spacing_um", median_spacing / MAX_SPACING_RATIO, median_spacing * MAX_SPACING_RATIO
            ),
            _expect_between("points", MIN_WINDOW_POINTS, None),
            _expect_zero("copies"),
        )
        tables.append(ValidationTable("tape profiles", readable_rows, profile_rules))
    return tables


def _name_rules(*expectations: ColumnMapExpectation) -> dict[str, ColumnMapExpectation]:
    return {RULES[expectation.column]: expectation for expectation in expectations}


def _expect_zero(column: str) -> ColumnMapExpectation:
    return gxe.ExpectColumnValuesToBeInSet(column=column, value_set=[0])


def _expect_between(column: str, minimum: float | None, maximum: float | None) -> ColumnMapExpectation:
    return gxe.ExpectColumnValuesToBeBetween(column=column, min_value=minimum, max_value=maximum)


def _build_file_row(
    path: Path, config: DatasetConfig, path_by_fingerprint: dict[str, Path]
) -> dict[str, Any]:
    """Measure one specimen, and add its new profiles to `path_by_fingerprint`, to detect duplicates."""
    try:
        profiles = read_profiles(path, config)
    except InputError as error:
        return {"file": str(path), "unreadable": 1, "detail": str(InputError(error.cause, None, error.hint))}
    fingerprints = filter(None, map(compute_profile_fingerprint, profiles.lines))
    first_paths = [path_by_fingerprint.setdefault(fingerprint, path) for fingerprint in fingerprints]
    duplicate_paths = [first_path for first_path in first_paths if first_path != path]
    point_count = min(map(len, profiles.lines))
    filled_percent = 100 * sum(profiles.filled_points) / sum(map(len, profiles.lines))
    detail = f"{point_count} points at {profiles.spacing_um:g} µm, {filled_percent:.1f}% missing"
    return {
        "file": str(path),
        "unreadable": 0,
        "spacing_um": profiles.spacing_um,
        "points": point_count,
        "filled_percent": filled_percent,
        "copies": len(duplicate_paths),
        "detail": f"{detail}; also in {duplicate_paths[0]}" if duplicate_paths else detail,
    }
