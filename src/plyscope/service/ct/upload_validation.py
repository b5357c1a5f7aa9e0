"""Validation of an uploaded scan before it is queued. It runs in a worker, in the upload's directory."""

import math
from collections.abc import Iterable
from pathlib import Path

from plyscope.core.errors import InputError
from plyscope.core.schema import Record
from plyscope.ct.config import ReadConfig
from plyscope.ct.io.registry import find_header, list_suffixes, open_scan
from plyscope.service.ct.upload_limits import UploadLimits, validate_compression_ratio
from plyscope.service.ct.zip_extraction import ZIP_SUFFIX, extract_scan
from plyscope.service.errors import make_size_limit_error

UPLOAD_SUFFIXES = (*list_suffixes(), ZIP_SUFFIX)


class ValidatedUpload(Record):
    """The fields of a `Job` that come from its upload."""

    name: str
    source: str
    shape: tuple[int, int, int]


def validate_upload(config: ReadConfig, limits: UploadLimits) -> ValidatedUpload:
    """Find the scan among the files in the working directory, and validate its header.

    A zip file is replaced by its content, and slices are moved into a subdirectory. The parent of the
    working directory holds temporary files.

    Parameters
    ----------
    config
        The request's settings for reading the scan.
    limits
        The size limits.

    Returns
    -------
    ValidatedUpload
        The scan's display name, its path in the working directory, and its shape.

    Raises
    ------
    InputError
        If the files are not exactly one readable scan.
    ApiError
        413 or 507, if a limit is exceeded.
    """
    files = sorted(Path().iterdir())
    uploaded_bytes = _sum_file_sizes(files)
    upload_name = files[0].name if len(files) == 1 else f"{len(files)} files"
    if len(files) == 1 and files[0].suffix.lower() == ZIP_SUFFIX:
        archive_path = files[0].rename(Path("..", "upload.zip"))
        extract_scan(archive_path, Path(), upload_name, limits)
        archive_path.unlink()
        files = sorted(Path().iterdir())
    stored_bytes = _sum_file_sizes(files)
    source = files[0] if len(files) == 1 else find_header(files) or _move_to_subdirectory(files, upload_name)
    scan = open_scan(source, config)
    if 2 * _sum_file_sizes(scan.files) < stored_bytes:
        cause = f"consists mostly of files that are not part of the scan in {scan.files[0].name}"
        raise InputError(cause, upload_name, "Send one scan at a time")
    voxel_count = math.prod(scan.shape)
    if voxel_count > limits.max_voxels:
        raise make_size_limit_error(f"{upload_name} has", f"{voxel_count:,} voxels", f"{limits.max_voxels:,}")
    validate_compression_ratio(upload_name, voxel_count * scan.dtype.itemsize, uploaded_bytes)
    display_name = source.name if source.is_file() else upload_name
    return ValidatedUpload(name=display_name, source=source.name, shape=scan.shape)


def _sum_file_sizes(files: Iterable[Path]) -> int:
    return sum(file.stat().st_size for file in files)


def _move_to_subdirectory(files: list[Path], upload_name: str) -> Path:
    """Move slices into a directory named after the upload, which results and messages then refer to."""
    temporary_directory = Path("..", "slices")  # one of the files may itself be named `upload_name`
    temporary_directory.mkdir()
    for file in files:
        file.rename(temporary_directory / file.name)
    return temporary_directory.replace(upload_name)
