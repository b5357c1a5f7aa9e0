"""Atomic output: a file or directory appears complete or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plyscope.core.errors import InputError, find_disk_full_cause


def require_unused_path(path: Path) -> None:
    """Check that an output path is free. Call it before slow work, to fail early.

    Parameters
    ----------
    path
        The output path.

    Raises
    ------
    InputError
        If `path` exists and is not an empty directory.
    """
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError("already exists", path, "Choose another output path, or remove this one first")


def fsync_tree(path: Path) -> None:
    """Call `fsync` on `path`, recursively if it is a directory.

    Parameters
    ----------
    path
        A writable file, or a directory of writable files.
    """
    if path.is_dir():
        for child in path.iterdir():
            fsync_tree(child)
        fsync_directory(path)
    else:
        with path.open("r+b") as file:
            os.fsync(file.fileno())


def fsync_directory(directory: Path) -> None:
    """Call `fsync` on a directory's entries. Does nothing on Windows, which cannot open a directory.

    Parameters
    ----------
    directory
        The directory.
    """
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _prepare_temporary_path(path: Path) -> Path:
    """Create the parent of `path`, and return a unique hidden sibling path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name[:100]}.{uuid.uuid4().hex[:8]}.partial")


@contextmanager
def _name_output_on_full_disk(path: Path, temporary_path: Path) -> Iterator[None]:
    """Set the error's `filename` to `path`: a failed write has none, and `temporary_path` gets removed."""
    try:
        yield
    except OSError as error:
        filename = str(error.filename or temporary_path)
        if error.errno and find_disk_full_cause(error) and filename.startswith(str(temporary_path)):
            error.filename = str(path)
        raise


@contextmanager
def create_directory_atomically(path: Path) -> Iterator[Path]:
    """Create an output directory that appears only if the block succeeds.

    Parameters
    ----------
    path
        The output path: absent, or an empty directory.

    Yields
    ------
    Path
        A hidden temporary directory to write to, which is renamed to `path` after the block.

    Raises
    ------
    InputError
        If `path` is in use, before or after the block.
    """
    require_unused_path(path)
    target = path.resolve()
    temporary_directory = _prepare_temporary_path(target)
    try:
        with _name_output_on_full_disk(path, temporary_directory):
            temporary_directory.mkdir()
            yield temporary_directory
            for file in temporary_directory.rglob("*"):
                if file.is_file():  # some network drives reject `fsync` on a directory
                    fsync_tree(file)
        require_unused_path(path)
        if target.exists():
            target.rmdir()
        temporary_directory.rename(target)
    finally:
        shutil.rmtree(temporary_directory, ignore_errors=True)


def write_file_atomically(path: Path, content: str | bytes) -> None:
    """Create or replace a file that plyscope owns, such as a stage's metrics.

    Parameters
    ----------
    path
        The file. Missing parent directories are created.
    content
        The bytes, or text to encode as UTF-8.
    """
    temporary_path = _prepare_temporary_path(path)
    try:
        with _name_output_on_full_disk(path, temporary_path):
            temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)
            fsync_tree(temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
