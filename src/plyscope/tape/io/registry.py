"""The entry point for reading profiles, which selects a reader by the file's suffix."""

from pathlib import Path
from typing import Protocol

from plyscope.tape.config import ReadConfig
from plyscope.tape.io.instrument import read_instrument_scan
from plyscope.tape.io.raw_scan import calibrate_scan
from plyscope.tape.io.tabular.layouts import convert_table_to_scan
from plyscope.tape.io.tabular.table import Table
from plyscope.tape.io.tabular.text import TEXT_SUFFIXES, read_text_table
from plyscope.tape.io.tabular.workbook import WORKBOOK_SUFFIXES, read_workbook_table
from plyscope.tape.io.validation import check_file_size
from plyscope.tape.profiles import MAX_POINTS, Profiles


class TableReader(Protocol):
    """A function that reads a file's table, or returns None for an instrument format with that suffix."""

    def __call__(self, path: Path, config: ReadConfig, max_points: int) -> Table | None: ...


TABLE_READERS: dict[str, TableReader] = {
    **dict.fromkeys(TEXT_SUFFIXES, read_text_table),
    **dict.fromkeys(WORKBOOK_SUFFIXES, read_workbook_table),
}


def read_profiles(
    path: Path | str, config: ReadConfig | None = None, *, max_points: int = MAX_POINTS, isolate: bool = False
) -> Profiles:
    """Read all profiles of a text table, a workbook or an instrument file.

    Parameters
    ----------
    path
        The file. Its suffix determines the format.
    config
        Units and other metadata that the file does not state.
    max_points
        The limit on the number of points, which also limits the file size.
    isolate
        Whether to decode instrument formats in a child process with time and memory limits. Use it for
        untrusted files.

    Returns
    -------
    Profiles
        The profiles, in µm.

    Raises
    ------
    InputError
        If the file is unreadable, ambiguous or too large, lacks units, or contradicts `config`.
    """
    path, config = Path(path), config or ReadConfig()
    check_file_size(path, max_points)
    read_table = TABLE_READERS.get(path.suffix.lower())
    if read_table and (table := read_table(path, config, max_points)):
        scan = convert_table_to_scan(table, config, max_points)
    else:
        scan = read_instrument_scan(path, config.axis, max_points, isolate)
    return calibrate_scan(scan, config, max_points)
