"""The reader of tables in Excel workbooks."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

from plyscope.core.errors import InputError, wrap_read_errors
from plyscope.tape.config import ReadConfig
from plyscope.tape.io.tabular.table import Row, Table, find_table
from plyscope.tape.io.validation import ZIP_ERRORS
from plyscope.tape.profiles import check_point_count

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
# SyntaxError is the base of the XML parsers' errors. The others come from missing parts and bad attributes.
_OPENPYXL_ERRORS = (*ZIP_ERRORS, SyntaxError, LookupError, TypeError, AttributeError, OverflowError)
_MITUTOYO_SHEET_NAMES = {"Certificate", "DATA"}
_MAX_SHEETS = 100
_MAX_WORKBOOK_POINTS = 5_000_000
_MIN_CANDIDATE_ROWS = 50  # beside a longer table, a shorter one is assumed to hold settings


def read_workbook_table(path: Path, config: ReadConfig, max_points: int) -> Table | None:
    """Read the numeric table of a workbook.

    Parameters
    ----------
    path
        The file.
    config
        Its ``sheet`` selects a worksheet. By default, all are searched.
    max_points
        The limit on the number of points.

    Returns
    -------
    Table or None
        The table, or None for a Mitutoyo export, which is an instrument format.

    Raises
    ------
    InputError
        If the workbook is damaged or too large, or does not have exactly one table.
    """
    import openpyxl

    # The warnings concern styles and images, which are not read.
    with _wrap_openpyxl_errors(path), warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)
    with closing(workbook):
        if config.sheet is None and _MITUTOYO_SHEET_NAMES.issubset(workbook.sheetnames):
            return None
        tables = _find_tables(_select_sheets(workbook, config.sheet, path), path, max_points)
    if not tables:
        raise InputError("has no table of numbers", path, "Put the positions and heights in columns")
    min_row_count = min(max(len(table.values) for table in tables.values()), _MIN_CANDIDATE_ROWS)
    titles = [title for title, table in tables.items() if len(table.values) >= min_row_count]
    if len(titles) > 1:
        raise InputError(
            "has tables on several sheets", path, f"Specify --sheet, one of: {', '.join(titles)}"
        )
    return tables[titles[0]]


def _wrap_openpyxl_errors(path: Path) -> AbstractContextManager[None]:
    return wrap_read_errors(path, "a workbook", "Export it again", errors=_OPENPYXL_ERRORS)


def _select_sheets(workbook: Any, title: str | None, path: Path) -> list[Any]:
    sheets = [sheet for sheet in workbook.worksheets if title is None or sheet.title.lower() == title.lower()]
    if len(sheets) > _MAX_SHEETS:
        cause = f"has {len(sheets)} sheets (limit {_MAX_SHEETS})"
    elif not sheets:
        cause = "has no worksheets" if title is None else f"has no sheet {title!r}"
    else:
        return sheets
    raise InputError(cause, path, f"Specify --sheet, one of: {', '.join(workbook.sheetnames[:20])}")


def _find_tables(sheets: list[Any], path: Path, max_points: int) -> dict[str, Table]:
    cell_count = 0

    def limit_cell_count(rows: Iterator[Row]) -> Iterator[Row]:
        # One distant cell in a small file implies many empty ones, so the limit covers all sheets together.
        nonlocal cell_count
        for line_number, cells in rows:
            cell_count += len(cells) + 1
            check_point_count(cell_count // 3, min(max_points, _MAX_WORKBOOK_POINTS), str(path))
            yield line_number, cells

    return {
        sheet.title: table
        for sheet in sheets
        if (table := find_table(limit_cell_count(_iterate_rows(sheet, path)), str(path), max_points))
    }


def _iterate_rows(sheet: Any, path: Path) -> Iterator[Row]:
    sheet.reset_dimensions()  # the dimensions that a sheet declares may be wrong
    with _wrap_openpyxl_errors(path):  # a read-only sheet is parsed as it is iterated
        for line_number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            yield line_number, list(map(_format_cell, values))


def _format_cell(value: object) -> str:
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)
