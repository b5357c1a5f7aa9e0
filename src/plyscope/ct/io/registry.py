"""The registry of volume readers, and `open_scan`, which selects one by path.

This is the only module that lists the suffixes of scan files. The CLI imports it for its help text, so
NumPy and the format libraries are imported only when a file is opened.
"""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from plyscope.core.errors import InputError, wrap_read_errors
from plyscope.core.io.snapshot import InputSnapshot
from plyscope.ct.config import ReadConfig, SegmentConfig

if TYPE_CHECKING:
    from plyscope.ct.types import Array
    from plyscope.ct.volume import Scan

type ScanSource = str | PathLike[str] | Array


class VolumeReader(Protocol):
    """The reader of one file format.

    Attributes
    ----------
    suffixes
        Lower-case suffixes of the files that `open` takes, the most common first.
    data_suffixes
        For a format with a separate header, the lower-case suffixes of the files that hold the voxels.
    is_image
        Whether a file can be one slice of a directory, a patch or a mask.
    """

    suffixes: tuple[str, ...]
    data_suffixes: tuple[str, ...] = ()
    is_image: bool = False

    def open(self, path: Path, config: ReadConfig) -> "Scan":
        """Probe and validate the header, and defer reading the slices.

        Parameters
        ----------
        path
            The file.
        config
            The layout of a file that has no header. `open_scan` applies the voxel size.

        Returns
        -------
        Scan
            The scan, with every file that it depends on in `files`.

        Raises
        ------
        InputError
            If the file is damaged, or is not a greyscale volume within the size limits.
        """


class _TiffReader(VolumeReader):
    suffixes = (".tif", ".tiff", ".btf")
    is_image = True

    def open(self, path: Path, config: ReadConfig) -> "Scan":
        from plyscope.ct.io.tiff import open_tiff

        return open_tiff(path)


class _BitmapReader(VolumeReader):
    is_image = True

    def __init__(self, *suffixes: str) -> None:
        self.suffixes = suffixes

    def open(self, path: Path, config: ReadConfig) -> "Scan":
        from plyscope.ct.io.bitmap import open_bitmap

        return open_bitmap(path)


class _VgiReader(VolumeReader):
    suffixes = (".vgi",)
    data_suffixes = (".vol",)

    def open(self, path: Path, config: ReadConfig) -> "Scan":
        from plyscope.ct.io.nikon import open_vgi

        return open_vgi(path)


class _XtekctReader(VolumeReader):
    suffixes = (".xtekct",)
    data_suffixes = (".vol",)

    def open(self, path: Path, config: ReadConfig) -> "Scan":
        from plyscope.ct.io.nikon import open_xtekct

        return open_xtekct(path)


class _NpyReader(VolumeReader):
    suffixes = (".npy",)

    def open(self, path: Path, config: ReadConfig) -> "Scan":
        from plyscope.ct.io.npy import open_npy

        return open_npy(path)


class _RawReader(VolumeReader):
    suffixes = (".raw",)

    def open(self, path: Path, config: ReadConfig) -> "Scan":
        from plyscope.ct.io.raw import open_raw

        return open_raw(path, config)


# Where a data file has headers of several formats, the earlier reader has priority.
READERS: dict[str, VolumeReader] = {
    "tiff": _TiffReader(),
    "png": _BitmapReader(".png"),
    "bmp": _BitmapReader(".bmp"),
    "jpeg": _BitmapReader(".jpg", ".jpeg"),
    "vgi": _VgiReader(),
    "xtekct": _XtekctReader(),
    "npy": _NpyReader(),
    "raw": _RawReader(),
}


def find_reader(path: Path) -> VolumeReader | None:
    """Look up the reader for a file by its suffix, in any case.

    Parameters
    ----------
    path
        The file, which need not exist.

    Returns
    -------
    VolumeReader or None
        None if no reader has the suffix.

    Examples
    --------
    >>> find_reader(Path("scan.TIFF")) is READERS["tiff"]
    True
    """
    return next((reader for reader in READERS.values() if path.suffix.lower() in reader.suffixes), None)


def list_suffixes(*, images_only: bool = False) -> tuple[str, ...]:
    """List the suffixes of all files that can be part of a scan, data files included.

    Parameters
    ----------
    images_only
        List only the formats of slices, patches and masks.

    Returns
    -------
    tuple
        Unique lower-case suffixes, each with its dot.
    """
    readers = (reader for reader in READERS.values() if reader.is_image or not images_only)
    suffixes = (suffix for reader in readers for suffix in (*reader.suffixes, *reader.data_suffixes))
    return tuple(dict.fromkeys(suffixes))


def describe_formats() -> str:
    """Return the accepted forms of a scan as a noun phrase, for help text and error messages."""
    *suffixes, last_suffix = (reader.suffixes[0] for reader in READERS.values())
    return f"a directory of slices, or a {', '.join(suffixes)} or {last_suffix} file"


def find_header(files: Sequence[Path]) -> Path | None:
    """Find the header of a volume that is stored as a header file and a data file.

    Parameters
    ----------
    files
        The files of one directory or upload. Only their names are used.

    Returns
    -------
    Path or None
        The header of the first format for which `files` has exactly one header and at least one data file.

    Examples
    --------
    >>> find_header([Path("a.xtekct"), Path("a.vol"), Path("a.vgi")]).name
    'a.vgi'
    """
    for reader in READERS.values():
        headers = [file for file in files if file.suffix.lower() in reader.suffixes]
        if len(headers) == 1 and any(file.suffix.lower() in reader.data_suffixes for file in files):
            return headers[0]
    return None


def list_image_files(directory: Path) -> list[Path]:
    """List the image files of a directory, without the hidden files that operating systems create.

    Parameters
    ----------
    directory
        The directory, which is not searched recursively.

    Returns
    -------
    list
        The files, in case-insensitive natural order.
    """
    from natsort import natsorted

    suffixes = list_suffixes(images_only=True)
    files = (
        file
        for file in directory.iterdir()
        if file.suffix.lower() in suffixes and file.is_file() and not file.name.startswith(".")
    )
    return natsorted(files, key=lambda file: file.name.lower())


def open_scan(source: ScanSource, config: ReadConfig | None = None) -> "Scan":
    """Open a scan in any supported format. Its slices are read on demand.

    Parameters
    ----------
    source
        A file, a directory of slices, or an array of shape (slices, rows, columns) or (rows, columns).
        A data file or its directory stands for the header beside it.
    config
        A voxel size that overrides the header's, and the layout of a raw file. With a shape or a dtype,
        a file whose suffix has no reader is read as raw. The mask of a `SegmentConfig` is input too, so its
        files are added to the scan's snapshot.

    Returns
    -------
    Scan
        The scan.

    Raises
    ------
    InputError
        If the source is missing, damaged, changing, in an unknown format or outside the size limits.
    """
    import numpy as np

    from plyscope.ct.volume import create_scan_from_array

    config, snapshot = config or ReadConfig(), InputSnapshot()
    if isinstance(source, np.ndarray):
        scan = create_scan_from_array(source)
    else:
        scan = _open_path(Path(source), config, snapshot)
    if isinstance(config, SegmentConfig) and config.mask:
        _open_path(config.mask, ReadConfig(), snapshot)
    scan.snapshot = snapshot
    if config.voxel_size:
        scan.voxel_size = config.voxel_size
    return scan


def _open_path(path: Path, config: ReadConfig, snapshot: InputSnapshot) -> "Scan":
    with snapshot.guard_read(), wrap_read_errors(path, "a scan"):
        path.stat()  # reports a missing path before an unknown suffix
        if path.is_dir():
            scan = _open_directory(path, config, snapshot)
        else:
            snapshot.add_files([path])
            scan = _open_file(path, config)
        snapshot.add_files(scan.files)  # a header's data file is only known now
    return scan


def _open_directory(directory: Path, config: ReadConfig, snapshot: InputSnapshot) -> "Scan":
    from plyscope.ct.io.image_series import open_image_series

    header = find_header(list(directory.iterdir()))
    # An .xtekct file holds scanner settings, so it does not take priority over the slices beside it.
    if header and find_reader(header) is not READERS["xtekct"]:
        return _open_file(header, config)
    image_files = snapshot.add_directory(directory, list_image_files)
    return open_image_series(directory, image_files, lambda file: _open_file(file, config))


def _open_file(path: Path, config: ReadConfig) -> "Scan":
    if reader := find_reader(path):
        return reader.open(path, config)
    if config.shape or config.dtype:
        return READERS["raw"].open(path, config)
    for reader in READERS.values():
        if path.suffix.lower() in reader.data_suffixes:
            for suffix in (*reader.suffixes, *map(str.upper, reader.suffixes)):
                if path.with_suffix(suffix).is_file():
                    return reader.open(path.with_suffix(suffix), config)
    hint = f"Give {describe_formats()}; for raw voxels add --shape and --dtype"
    raise InputError(f"has the suffix {path.suffix!r}, which identifies no supported format", path, hint)
