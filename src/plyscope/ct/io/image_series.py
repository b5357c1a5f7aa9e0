"""A directory of numbered image files as one scan."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from plyscope.core.errors import InputError
from plyscope.ct.volume import Scan, format_shape, validate_shape

_NUMBERED_STEM = re.compile(r"(?P<prefix>.*?)(?P<number>\d+)(?P<postfix>\D*)")
_ONE_SCAN_HINT = "Keep one scan per directory"
log = logging.getLogger(__name__)


def open_image_series(directory: Path, image_files: list[Path], open_image: Callable[[Path], Scan]) -> Scan:
    """Open the numbered series among a directory's images. Other images, such as previews, are ignored.

    Parameters
    ----------
    directory
        The directory.
    image_files
        All of its image files.
    open_image
        Opens one image file.

    Returns
    -------
    Scan
        The scan, with the calibration of its first slice. A directory with one image gives that image.

    Raises
    ------
    InputError
        If there is no series or more than one, the numbering has a gap or a duplicate, or the slices
        differ in shape or dtype.
    """
    files = _select_series(directory, image_files)
    first = open_image(files[0])
    if len(files) == 1:
        return first
    shape = (len(files), *first.shape[1:])
    validate_shape(shape, directory)

    def open_slice(z: int) -> Scan:
        scan = open_image(files[z])
        if len(scan) > 1:
            cause = f"is a stack of {len(scan)} slices"
            raise InputError(cause, files[z], "Give the files, not their directory")
        if (scan.shape, scan.dtype) != (first.shape, first.dtype):
            actual, expected = (f"{format_shape(s.shape[1:])} {s.dtype.name}" for s in (scan, first))
            cause = f"slices differ in shape or dtype: it is {actual}, but {files[0].name} is {expected}"
            raise InputError(cause, files[z], _ONE_SCAN_HINT)
        return scan

    for z in range(len(files)):  # validates every header before any slow work starts
        open_slice(z)
    return Scan(
        directory, shape, first.dtype, lambda z: open_slice(z)[0], first.voxel_size, files, first.info
    )


def _select_series(directory: Path, image_files: list[Path]) -> list[Path]:
    """Return the longest series in slice order, if it is at least twice as long as any other."""
    if len(image_files) == 1:
        return image_files
    series_by_pattern = defaultdict(list)
    for file in image_files:
        if match := _NUMBERED_STEM.fullmatch(file.stem.lower()):
            pattern = match["prefix"], match["postfix"], file.suffix.lower().replace("tiff", "tif")
            series_by_pattern[pattern].append((int(match["number"]), file))
    if not series_by_pattern:
        hint = "Give a directory of files such as slice_0001.tif"
        raise InputError("holds no numbered slices", directory, hint)
    series, *other_series = sorted(map(sorted, series_by_pattern.values()), key=len, reverse=True)
    if other_series and len(other_series[0]) * 2 > len(series):
        names = f"{series[0][1].name} and {other_series[0][0][1].name}"
        raise InputError(f"holds more than one series of slices: {names}", directory, _ONE_SCAN_HINT)
    _validate_numbering(directory, series)
    if ignored_count := len(image_files) - len(series):
        log.info("%s: ignored %d image file(s) outside the series.", directory, ignored_count)
    return [file for _, file in series]


def _validate_numbering(directory: Path, series: list[tuple[int, Path]]) -> None:
    """Require a constant, positive step between the slice numbers."""
    steps = [(end - start, file, next_file) for (start, file), (end, next_file) in pairwise(series)]
    min_step = min((step for step, _, _ in steps), default=1)
    for step, file, next_file in steps:
        if step == 0 or 0 < min_step < step:
            problem = "duplicate slice number" if step == 0 else "gap in the slice numbers"
            hint = "Restore the series, or sizes and counts would be wrong"
            raise InputError(f"{problem}: {file.name} is followed by {next_file.name}", directory, hint)
