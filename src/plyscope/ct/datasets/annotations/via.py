"""Regions from the VGG Image Annotator (VIA), versions 1 and 2, in JSON or CSV."""

import csv
import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import BaseModel, Field, RootModel

from plyscope.core.errors import InputError, wrap_read_errors
from plyscope.core.io.text import read_text_file
from plyscope.core.schema import validate_input

VIA_SUFFIXES = (".json", ".csv")
_EXPORT_HINT = "Export the annotations from VIA again"
_CSV_COLUMNS = ("filename", "region_shape_attributes", "region_attributes")
_CSV_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Region:
    """One annotated region.

    Attributes
    ----------
    shape
        VIA's shape attributes: the shape's ``name`` and its coordinates.
    attributes
        The attributes that the user defined.
    source
        The file that holds the region.
    """

    shape: dict[str, Any]
    attributes: dict[str, Any]
    source: Path

    @property
    def tags(self) -> set[str]:
        """The lower-case values of its text, radio, dropdown and checked checkbox attributes."""
        tags: list[object] = []
        for value in self.attributes.values():
            tags += [key for key, checked in value.items() if checked] if isinstance(value, dict) else [value]
        return {str(tag).strip().lower() for tag in tags}


class _RegionRecord(BaseModel):
    shape: dict[str, Any] | None = Field(alias="shape_attributes")
    attributes: dict[str, Any] = Field(alias="region_attributes")


class _ImageRecord(BaseModel):
    filename: str
    regions: list[_RegionRecord] | dict[str, _RegionRecord]  # VIA 2, VIA 1


_ImageRecords = RootModel[dict[str, _ImageRecord]]


def read_via_regions(path: Path) -> dict[str, list[Region]]:
    """Read a VIA export or project.

    Parameters
    ----------
    path
        A .json or .csv file.

    Returns
    -------
    dict
        The regions by the lower-case stem of their image. An image with no regions has an empty list.

    Raises
    ------
    InputError
        If the file is not in one of VIA's formats.
    """
    read_records = _read_json_records if path.suffix.lower() == ".json" else _read_csv_records
    regions: dict[str, list[Region]] = defaultdict(list)
    for image in validate_input(_ImageRecords, read_records(path), path).root.values():
        records = image.regions.values() if isinstance(image.regions, dict) else image.regions
        stem = PureWindowsPath(image.filename.strip()).stem.lower()
        regions[stem] += [Region(record.shape, record.attributes, path) for record in records if record.shape]
    return dict(regions)


def _parse_json(text: str, path: Path, description: str) -> Any:
    with wrap_read_errors(path, description, _EXPORT_HINT, errors=(ValueError, RecursionError)):
        return json.loads(text)


def _read_json_records(path: Path) -> Any:
    """Return the image records of an export, or of a project, which nests them."""
    document = _parse_json(read_text_file(path), path, "VIA annotations")
    return document.get("_via_img_metadata", document) if isinstance(document, dict) else document


def _read_csv_records(path: Path) -> dict[str, Any]:
    """Convert each row to an image record of the JSON format."""
    all_lines = read_text_file(path).splitlines(keepends=True)
    lines = list(dropwhile(lambda line: "filename" not in line.lower(), all_lines)) or [""]
    # The header holds only VIA's column names, so its most frequent candidate is the delimiter.
    delimiter = max(_CSV_DELIMITERS, key=lines[0].count)
    with wrap_read_errors(path, "VIA annotations", _EXPORT_HINT, errors=(csv.Error,)):
        header, *rows = csv.reader(lines, delimiter=delimiter)
    column_names = [name.strip(" #").lower() for name in header]
    if missing_names := [name for name in _CSV_COLUMNS if name not in column_names]:
        raise InputError(f"lacks VIA's column(s) {', '.join(missing_names)}", path, _EXPORT_HINT)
    column_indices = [column_names.index(name) for name in _CSV_COLUMNS]
    records = {}
    for row_number, row in enumerate(rows, len(all_lines) - len(lines) + 2):
        if not any(cell.strip() for cell in row):
            continue
        if len(row) <= max(column_indices):
            cause = f"row {row_number} has {len(row)} column(s); expected {len(header)}"
            raise InputError(cause, path, _EXPORT_HINT)
        filename, *cells = (row[index] for index in column_indices)
        shape, attributes = (
            _parse_json(cell or "{}", path, f"VIA annotations at row {row_number}") for cell in cells
        )
        region = {"shape_attributes": shape, "region_attributes": attributes}
        records[f"row {row_number}"] = {"filename": filename, "regions": [region]}
    return records
