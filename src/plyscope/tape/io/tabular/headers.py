"""Parsing of column names, units and metadata from the rows above a table."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass

from plyscope.core.errors import InputError
from plyscope.core.units import get_micrometers_per_unit, parse_length
from plyscope.tape.io.tabular.cells import parse_number
from plyscope.tape.io.tabular.table import Table

SYNTHETIC_MARKER = "Synthetic profiles from the plyscope sample"
_FULLWIDTH_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d", "()[]")
_BRACKETED_SUFFIX_PATTERN = re.compile(r"[(\[{<]\s*([^()\[\]{}<>]{0,30}?)\s*[)\]}>]$")
_LAST_WORD_PATTERN = re.compile(r"(?:^|(?:\sin)?[\s_/,:-]{1,3})([^\s_/,:-]+)$")
_QUANTITY_PATTERN = re.compile(r"(^|[\s:=])[-+]?[\d.,]+(e[-+]?\d+)?\s\S+$", re.IGNORECASE)
_NON_LENGTH_UNIT_PATTERN = re.compile(
    r"m?s|sec|m?n|m?v|k?hz|%|°c?|deg|a\.?u\.?|1/0|0/1|[mµμu]?m/s", re.IGNORECASE
)
_UNIT_LINE_PATTERN = re.compile(
    r"(?P<prefix>x|xy|position|lateral|z|height|value)?[\s_-]*units?[\s_-]*(?P<suffix>[xz](?=\W))?"
    r"[\s:=]+(?P<unit>\S+)",
    re.IGNORECASE,
)
_LENGTH_LINE_PATTERN = re.compile(
    r"(?:x[\s_-]?)?(?P<key>width|height|spacing|pitch|step|sampling (?:interval|distance))"
    r"[\s:=]+(?P<length>\d.*)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ColumnHeader:
    """The header of one column.

    Attributes
    ----------
    name
        The name without its unit, or an empty string.
    unit
        The unit of length, if one is stated.
    has_non_length_unit
        Whether the header states a unit of another quantity, such as time or force.
    """

    name: str = ""
    unit: str | None = None
    has_non_length_unit: bool = False


@dataclass
class Preamble:
    """The metadata above a table. None marks a value that the file does not state.

    Attributes
    ----------
    position_unit, height_unit
        The units of columns whose headers state none.
    spacing_um
        The distance between points.
    width_um, height_um
        The extent of a height map in x and y, as Gwyddion writes it.
    synthetic
        Whether the file contains `SYNTHETIC_MARKER`.
    """

    position_unit: str | None = None
    height_unit: str | None = None
    spacing_um: float | None = None
    width_um: float | None = None
    height_um: float | None = None
    synthetic: bool = False


def parse_column_headers(table: Table, numeric_column_count: int) -> list[ColumnHeader]:
    """Parse a row of names, a row of units, or both, directly above a table.

    Parameters
    ----------
    table
        The table.
    numeric_column_count
        The number of its columns that hold at least one number.

    Returns
    -------
    list of ColumnHeader
        One header per column. They are empty if the table has no header row.

    Raises
    ------
    InputError
        If there are too few headers, or the first data row has text in place of a number.
    """
    column_count = table.values.shape[1]
    rows = table.preceding_rows
    last_row = _parse_header_row(rows[-1], table, numeric_column_count) if rows else None
    if last_row is None:
        return [ColumnHeader()] * column_count
    if len(rows) < 2 or not (previous_row := _parse_header_row(rows[-2], table, numeric_column_count)):
        return last_row

    numbers = [parse_number(header.name, ".") for header in last_row]
    has_number = any(number is not None and math.isfinite(number) for number in numbers)
    is_data_row = has_number and not any(header.unit for header in last_row)
    if is_data_row and None in numbers and all(header.unit for header in previous_row[:2]):
        cell = _merge_split_headers(rows[-1], column_count)[numbers.index(None)]
        cause = f"{cell[:40]!r}, above line {table.first_line_number}, is not a number"
        raise InputError(cause, table.source, "Correct the cell")
    for name_row, unit_row in ((previous_row, last_row), (last_row, previous_row)):
        unit_cells = [header for header in unit_row if header.unit or header.has_non_length_unit]
        if unit_cells and not any(header.name for header in unit_cells):
            return [
                ColumnHeader(name_cell.name, unit_cell.unit or name_cell.unit, unit_cell.has_non_length_unit)
                for name_cell, unit_cell in zip(name_row, unit_row, strict=True)
            ]
    return last_row


def parse_preamble(table: Table) -> Preamble:
    """Parse lines such as ``Height unit: nm``, ``Units, mm`` and ``Spacing = 3 um`` above a table.

    Parameters
    ----------
    table
        The table.

    Returns
    -------
    Preamble
        The metadata. Lines that do not parse are ignored.
    """
    preamble = Preamble()
    for cells in table.preceding_rows:
        preamble.synthetic |= SYNTHETIC_MARKER in " ".join(cells[:10])
        text = _join_cells(cells)
        match = _UNIT_LINE_PATTERN.fullmatch(text)
        if match and get_micrometers_per_unit(unit := match["unit"].strip("[]()")):
            axis = (match["prefix"] or match["suffix"] or "").lower()
            if axis in ("z", "height", "value") or not (axis or preamble.height_unit):
                preamble.height_unit = unit
            if axis in ("x", "xy", "position", "lateral") or not (axis or preamble.position_unit):
                preamble.position_unit = unit
        elif match := _LENGTH_LINE_PATTERN.fullmatch(text):
            key = match["key"].lower() if match["key"].lower() in ("width", "height") else "spacing"
            with suppress(InputError):
                setattr(preamble, f"{key}_um", parse_length(match["length"]))
    return preamble


def _parse_header_row(cells: list[str], table: Table, numeric_column_count: int) -> list[ColumnHeader] | None:
    """Return one header per column, or None if the row is a title or a setting."""
    column_count = table.values.shape[1]
    text = _join_cells(cells)
    if _UNIT_LINE_PATTERN.fullmatch(text) or _LENGTH_LINE_PATTERN.fullmatch(text):
        return None
    cells = _merge_split_headers(cells, column_count)
    headers = [_parse_header_cell(cell) for cell in cells] + [ColumnHeader()] * (column_count - len(cells))
    header_count = sum(bool(cell.strip()) for cell in cells)
    if 2 <= len(cells) < numeric_column_count and headers[0].name.lower() == "x":
        cause = f"has {header_count} headers for {numeric_column_count} columns of numbers"
        hint = "Add a header for each column; with decimal commas, use semicolons as delimiters"
        raise InputError(cause, table.source, hint)
    if len(cells) > column_count or 2 * header_count <= numeric_column_count:
        return None
    if column_count == 2:
        key, value = headers
        if key.name and not key.unit and value.unit and not value.name:  # a setting, as in `Stylus,um`
            return None
    return headers


def _parse_header_cell(text: str) -> ColumnHeader:
    text = " ".join(text[:200].translate(_FULLWIDTH_BRACKETS).split()).lstrip("# ").strip("'\"")
    bracketed = _BRACKETED_SUFFIX_PATTERN.search(text)
    if match := bracketed or _LAST_WORD_PATTERN.search(text):
        name, suffix = text[: match.start()].strip(), match[1]
        # Without brackets, a capital M is more likely a label, as in "sample M", than meters.
        is_label_or_quantity = not bracketed and (suffix == "M" or _QUANTITY_PATTERN.search(text))
        if get_micrometers_per_unit(suffix) and not is_label_or_quantity:
            return ColumnHeader(name, suffix)
        if bracketed and _NON_LENGTH_UNIT_PATTERN.fullmatch(suffix):
            return ColumnHeader(name, has_non_length_unit=True)
    return ColumnHeader(text)


def _join_cells(cells: list[str]) -> str:
    return " ".join(" ".join(cells[:10])[:200].split()).lstrip("# ")


def _merge_split_headers(cells: list[str], column_count: int) -> list[str]:
    """Rejoin names and units that whitespace splitting separated, and drop a leading comment mark."""
    if len(cells) <= column_count:
        return cells
    merged: list[str] = []
    for cell in cells[1:] if cells[0].strip() == "#" else cells:
        is_unit = cell.startswith(("(", "[")) or get_micrometers_per_unit(cell)
        if merged and is_unit and _parse_header_cell(merged[-1]).unit is None:
            merged[-1] += f" {cell}"
        else:
            merged.append(cell)
    while merged and not merged[-1].strip():
        merged.pop()
    # If there is one unit per column, each unit ends a name of several words.
    ends = [index + 1 for index, cell in enumerate(merged) if _parse_header_cell(cell).unit]
    if len(merged) > column_count == len(ends):
        return [" ".join(merged[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
    return merged
