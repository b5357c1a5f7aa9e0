"""Extraction of one scan from an uploaded zip file."""

import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from plyscope.core.errors import InputError, wrap_read_errors
from plyscope.core.progress import track_progress
from plyscope.ct.io.registry import list_suffixes
from plyscope.service.config import MAX_FILE_COUNT
from plyscope.service.ct.upload_limits import UploadLimits, validate_compression_ratio
from plyscope.service.errors import format_bytes, make_disk_full_error, make_size_limit_error
from plyscope.service.storage.filenames import create_upload_file, sanitize_filename

ZIP_SUFFIX = ".zip"
_BLOCK_BYTES = 2**24
_ENCRYPTED_FLAG = 0x1
# NotImplementedError: an unknown zip version or flag. ValueError: a name that is not UTF-8, or, like
# OverflowError, an offset out of range.
_ZIP_ERRORS = (BadZipFile, EOFError, NotImplementedError, OverflowError, ValueError, zlib.error)


def extract_scan(archive_path: Path, output_directory: Path, upload_name: str, limits: UploadLimits) -> None:
    """Extract the scan files of a zip file, without their directories. Other members are skipped.

    The limits are checked on the declared sizes, beyond which `zipfile` does not decompress.

    Parameters
    ----------
    archive_path
        The zip file.
    output_directory
        An existing directory.
    upload_name
        The zip file's name in error messages.
    limits
        The limits on the extracted size.

    Raises
    ------
    InputError
        If the archive is damaged or unsupported, or its scan files are not in exactly one directory.
    ApiError
        413 or 507, if a limit is exceeded.
    """
    with _wrap_zip_errors(upload_name):
        archive = ZipFile(archive_path)
    with archive:
        members = _select_scan_members(archive.infolist(), upload_name)
        total_bytes = sum(member.file_size for member in members)
        if total_bytes > limits.max_bytes:
            size, limit = format_bytes(total_bytes), format_bytes(limits.max_bytes)
            raise make_size_limit_error(f"{upload_name} decompresses to", size, limit)
        validate_compression_ratio(upload_name, total_bytes, archive_path.stat().st_size)
        if total_bytes > limits.available_bytes:
            raise make_disk_full_error()
        with track_progress("Extracting", total_bytes, "B") as advance:
            for member in members:
                with create_upload_file(output_directory / sanitize_filename(member.filename)) as file:
                    for block in _read_member(archive, member, upload_name):
                        file.write(block)
                        advance(len(block))


def _wrap_zip_errors(upload_name: str) -> AbstractContextManager[None]:
    return wrap_read_errors(upload_name, "a zip archive", errors=_ZIP_ERRORS)


def _read_member(archive: ZipFile, member: ZipInfo, upload_name: str) -> Iterator[bytes]:
    """Yield a member's blocks. As a generator, it keeps the caller's write errors out of the wrapper."""
    with _wrap_zip_errors(upload_name), archive.open(member) as stream:
        while block := stream.read(_BLOCK_BYTES):
            yield block


def _select_scan_members(members: list[ZipInfo], upload_name: str) -> list[ZipInfo]:
    if len(members) > MAX_FILE_COUNT:
        raise make_size_limit_error(f"{upload_name} has", f"{len(members):,} files", f"{MAX_FILE_COUNT:,}")
    suffixes = list_suffixes()
    scan_members, directories = [], set()
    for member in members:
        path = PurePosixPath(member.filename.replace("\\", "/"))
        if path.suffix.lower() in suffixes and not member.is_dir() and not path.name.startswith("."):
            scan_members.append(member)
            directories.add(path.parent)
    if not scan_members:
        raise InputError(
            "contains no scan", upload_name, f"Include files with a suffix of {', '.join(suffixes)}"
        )
    if len(directories) > 1:
        cause = f"has scan or image files in {len(directories)} directories"
        raise InputError(cause, upload_name, "Archive the directory of one scan only")
    hint = "Create the zip file with the default settings"
    # With other methods, zipfile decompresses a whole block at once, with no limit on its size.
    if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in scan_members):
        raise InputError("uses a compression method other than Deflate", upload_name, hint)
    if any(member.flag_bits & _ENCRYPTED_FLAG for member in scan_members):
        raise InputError("is encrypted", upload_name, hint)
    return scan_members
