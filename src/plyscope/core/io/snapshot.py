"""Detection of input files and directories that change while they are read."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from plyscope.core.errors import InputError, wrap_read_errors

type FileLister = Callable[[Path], list[Path]]

_POLL_TIME_FRACTION = 0.002  # of the wall time, so that polling a slow network share does not delay reading


class _FileState(NamedTuple):
    size: int
    mtime_ns: int
    ctime_ns: int  # also changes if the file is replaced, or if a writer restores the modification time


class InputSnapshot:
    """The sizes and timestamps of input files, and the listings of input directories, when first added."""

    def __init__(self) -> None:
        self._files: dict[Path, _FileState | None] = {}
        self._directories: dict[Path, tuple[FileLister, set[Path]]] = {}
        self._next_poll_time = 0.0

    def add_files(self, files: Iterable[Path]) -> None:
        """Record the state of files, before they are read. A file that was added earlier keeps its state.

        Parameters
        ----------
        files
            The files.
        """
        self._files |= {file: _get_file_state(file) for file in files if file not in self._files}

    def add_directory(self, directory: Path, list_files: FileLister) -> list[Path]:
        """Record which input files a directory has, and their states.

        Parameters
        ----------
        directory
            The directory.
        list_files
            Lists the directory's input files. Its other entries may change.

        Returns
        -------
        list of Path
            The result of `list_files`.
        """
        files = list_files(directory)
        self._directories[directory] = list_files, set(files)
        self.add_files(files)
        return files

    def require_unchanged(self) -> None:
        """Compare every file and directory with its recorded state.

        Raises
        ------
        InputError
            If a file was resized, modified, replaced, removed, or added to a directory.
        """
        for file, old_state in self._files.items():
            if (state := _get_file_state(file)) == old_state:
                continue
            if state is None:
                raise _make_change_error(file, "it was removed or renamed")
            if old_state and state.size != old_state.size:
                raise _make_change_error(
                    file, f"its size went from {old_state.size:,} to {state.size:,} bytes"
                )
            raise _make_change_error(file, "it was modified or replaced")
        for directory, (list_files, old_files) in self._directories.items():
            with wrap_read_errors(directory, "a directory"):
                added_files = set(list_files(directory)) - old_files
            if added_files:
                raise _make_change_error(directory, f"{min(added_files).name} was added")

    @contextmanager
    def guard_read(self) -> Iterator[None]:
        """Report a change as the cause if the block fails, and otherwise poll for one, to fail early.

        Polling is rate-limited, so call `require_unchanged` after the last read.

        Raises
        ------
        InputError
            If a change is detected.
        """
        try:
            yield
        except (InputError, OSError):
            self.require_unchanged()
            raise
        if (start_time := time.monotonic()) >= self._next_poll_time:
            self._next_poll_time = start_time + 1  # keeps other threads from polling too
            self.require_unchanged()
            self._next_poll_time = start_time + (time.monotonic() - start_time) / _POLL_TIME_FRACTION


def _get_file_state(file: Path) -> _FileState | None:
    with wrap_read_errors(file, "a file"):
        try:
            status = file.stat()
        except FileNotFoundError:
            return None
    return _FileState(status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _make_change_error(path: Path, change: str) -> InputError:
    hint = "Wait until the export or copy has finished, and try again"
    return InputError(f"changed while it was read: {change}", path, hint)
