"""Checks that run before a file is decoded."""

import lzma
import stat
import struct
import zipfile
import zlib
from pathlib import Path

from plyscope.core.errors import InputError, wrap_read_errors

# What `zipfile` raises on a damaged archive. RuntimeError covers encryption and unsupported compression.
ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    RuntimeError,
    ValueError,
)
_HDF5_ERRORS = (RuntimeError, SystemError, KeyError, TypeError, ValueError)
_MAX_BYTES_PER_POINT = 20
_MIN_SIZE_LIMIT_BYTES = 32 * 2**20
_MAX_ARCHIVE_MEMBERS = 10_000


def compute_max_file_bytes(max_points: int) -> int:
    """Derive the limit on a file's size from the limit on its points.

    Parameters
    ----------
    max_points
        The limit on the number of points.

    Returns
    -------
    int
        The limit in bytes.
    """
    return max(_MAX_BYTES_PER_POINT * max_points, _MIN_SIZE_LIMIT_BYTES)


def check_file_size(path: Path, max_points: int) -> None:
    """Limit the size of a file and, for a ZIP archive, its uncompressed size.

    The sizes in an archive's directory can be trusted, since `zipfile` reads no more than they state.

    Parameters
    ----------
    path
        The file.
    max_points
        The limit on the number of points.

    Raises
    ------
    InputError
        If `path` is not a readable regular file, or is empty or too large.
    """
    with wrap_read_errors(path, "a profile file"):
        status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise InputError("is a directory", path, "Specify one profile file")
    if status.st_size == 0 or not stat.S_ISREG(status.st_mode):
        raise InputError("is empty, or not a regular file", path, "Export the profile again")
    max_bytes = compute_max_file_bytes(max_points)
    size_bytes, description = status.st_size, "a size"
    if size_bytes <= max_bytes and (members := _list_archive_members(path)):
        if len(members) > _MAX_ARCHIVE_MEMBERS:
            raise InputError(
                f"is an archive of {len(members):,} files (limit {_MAX_ARCHIVE_MEMBERS:,})", path
            )
        size_bytes, description = sum(member.file_size for member in members), "an uncompressed size"
    if size_bytes > max_bytes:
        cause = f"has {description} of {size_bytes / 1e6:,.0f} MB (limit {max_bytes / 1e6:,.0f} MB)"
        raise InputError(cause, path, "Crop it, or split it")


def _list_archive_members(path: Path) -> list[zipfile.ZipInfo]:
    with wrap_read_errors(path, "a ZIP archive", "Export it again", errors=ZIP_ERRORS):
        if not zipfile.is_zipfile(path):
            return []
        with zipfile.ZipFile(path) as archive:
            return archive.infolist()


def check_self_contained(path: Path) -> None:
    """Reject an HDF5 file (datx, mat, nc, h5) that references data in other files.

    Parameters
    ----------
    path
        The file. Other formats pass.

    Raises
    ------
    InputError
        If the file has an external link, external storage or a virtual dataset, or is damaged.
    """
    import h5py

    def get_name_if_external(name: str, link: object) -> str | None:
        if isinstance(link, h5py.SoftLink):
            return None
        if not isinstance(link, h5py.HardLink):
            return name
        node = file[name]
        return name if isinstance(node, h5py.Dataset) and (node.external or node.is_virtual) else None

    with wrap_read_errors(path, "HDF5", "Export it again", errors=_HDF5_ERRORS):
        if not h5py.is_hdf5(path):
            return
        with h5py.File(path) as file:
            external_name = file.visititems_links(get_name_if_external)
    if external_name:
        raise InputError(f"refers to another file at {external_name!r}", path, "Export it as a single file")
