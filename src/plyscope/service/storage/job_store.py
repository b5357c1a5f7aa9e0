"""Persistent job storage: one SQLite row and one directory per job."""

import asyncio
import errno
import os
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from plyscope.core.errors import InputError
from plyscope.core.io.atomic import fsync_directory, fsync_tree
from plyscope.service.clock import get_utc_now
from plyscope.service.config import Kind
from plyscope.service.errors import ApiError, make_disk_full_error
from plyscope.service.storage.job import UNFINISHED_STATUSES, Job, JobQuery, JobStatus

INPUT_DIRNAME = "input"
RESULT_DIRNAME = "result"
_MIN_DATABASE_BYTES = 2**17  # an empty database with its write-ahead log and its index
# `record` is the job as JSON. The other columns are for queries; `words` is the case-folded search text.
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    CREATE TABLE IF NOT EXISTS jobs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, kind TEXT, status TEXT, part TEXT,
        batch TEXT, words TEXT, voxels INTEGER, finished REAL, record TEXT
    );
    CREATE INDEX IF NOT EXISTS by_status ON jobs (status);
    CREATE INDEX IF NOT EXISTS by_end ON jobs (finished);
"""


class JobRecordError(Exception):
    """A stored job is damaged or has a newer format. Unlike `InputError`, this is not a client error."""


class JobStore:
    """The jobs directory. It is thread-safe, and locked against other processes until `close`.

    Parameters
    ----------
    directory
        The jobs directory, which is created if it is missing.
    min_free_bytes
        The disk space that uploads must leave free.

    Attributes
    ----------
    root
        The absolute path of `directory`.
    scratch_directory
        For temporary files. It is emptied on opening and on closing.

    Raises
    ------
    InputError
        If another service uses `directory`, or its database or an unfinished job cannot be read.
    OSError
        If the disk is too full to open the database.
    """

    def __init__(self, directory: Path, min_free_bytes: int) -> None:
        self.root = directory.resolve()
        self.scratch_directory = self.root / ".plyscope-scratch"
        self._min_free_bytes = min_free_bytes
        self._lock = threading.RLock()
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with ExitStack() as resources:
            directory_lock = FileLock(self.root / "jobs.lock", thread_local=False)
            try:
                resources.enter_context(directory_lock.acquire(timeout=1))
            except Timeout:
                hint = "Stop that service, or set --jobs-dir"
                raise InputError("is in use by another service", directory, hint) from None
            # A killed service leaves behind the uploads that it had not yet accepted.
            shutil.rmtree(self.scratch_directory, ignore_errors=True)
            self.scratch_directory.mkdir()
            resources.callback(shutil.rmtree, self.scratch_directory, ignore_errors=True)
            try:
                self._connection = sqlite3.connect(
                    self.root / "jobs.db", isolation_level=None, check_same_thread=False
                )
                resources.callback(self._connection.close)
                self._connection.executescript(_SCHEMA)
                self.list_unfinished_jobs()
            except (sqlite3.Error, JobRecordError) as error:
                if self.get_free_bytes() < _MIN_DATABASE_BYTES:  # SQLite reports only "disk I/O error"
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(directory)) from error
                raise InputError(f"cannot be opened ({error})", directory / "jobs.db") from None
            self._resources = resources.pop_all()

    def close(self) -> None:
        """Close the database, remove temporary files, and unlock the directory."""
        with self._lock:
            self._resources.close()

    def get_job_directory(self, job_id: str) -> Path:
        """Return the directory of a job's input and result.

        Parameters
        ----------
        job_id
            The id of a stored job.

        Returns
        -------
        Path
            The directory, which need not exist.
        """
        return self.root / job_id

    @asynccontextmanager
    async def create_staging_directory(self) -> AsyncIterator[Path]:
        """Yield a directory with an empty ``input/``, which is removed unless it is passed to `add_job`."""
        directory = Path(tempfile.mkdtemp(dir=self.scratch_directory))
        try:
            (directory / INPUT_DIRNAME).mkdir()
            yield directory
        finally:
            await asyncio.to_thread(shutil.rmtree, directory, ignore_errors=True)

    def add_job(self, job: Job, staging_directory: Path) -> None:
        """Store a job durably: on return, its record and its files are synced to the disk.

        Parameters
        ----------
        job
            The new job.
        staging_directory
            Its files. The directory is renamed to the job's directory.
        """
        fsync_tree(staging_directory)
        job_directory = staging_directory.rename(self.get_job_directory(job.id))
        try:
            fsync_directory(self.root)
            search_text = "\n".join([job.name, job.part, job.batch]).casefold()
            self._execute(
                "INSERT INTO jobs (id, kind, part, batch, words, voxels, status, finished, record) "
                "VALUES (?,?,?,?,?,?,?,?,?)",
                *(job.id, job.kind, job.part, job.batch, search_text, job.voxel_count),
                *_get_mutable_columns(job),
            )
        except BaseException:
            job_directory.rename(staging_directory)
            raise

    def get_job(self, job_id: str, kind: Kind | None = None) -> Job:
        """Load one job.

        Parameters
        ----------
        job_id
            The job's id.
        kind
            The kind that the job must have, if any.

        Returns
        -------
        Job
            The job, in the current format version.

        Raises
        ------
        ApiError
            404, if there is no such job.
        """
        for job in self._select_jobs("id = ?", job_id):
            if kind in (None, job.kind):
                return job
        raise ApiError(404, "There is no such job.")

    def update_job(self, job_id: str, **changes: Any) -> Job | None:
        """Update an unfinished job. A finished job is immutable, so a cancellation is never overwritten.

        Parameters
        ----------
        job_id
            The job's id.
        **changes
            New values of `Job` attributes. A final `status` also sets `finished`.

        Returns
        -------
        Job or None
            The updated job, or None if it had finished or does not exist.
        """
        with self._lock:
            jobs = self._select_jobs("id = ? AND finished IS NULL", job_id)
            if not jobs:
                return None
            job = jobs[0].model_copy(update=changes)
            if job.status not in UNFINISHED_STATUSES:
                job.finished = get_utc_now()
            statement = "UPDATE jobs SET status = ?, finished = ?, record = ? WHERE id = ?"
            self._execute(statement, *_get_mutable_columns(job), job_id)
            return job

    def list_jobs(self, kind: Kind | None, query: JobQuery) -> list[Job]:
        """List one page of the history.

        Parameters
        ----------
        kind
            The kind of job, or None for both.
        query
            The filters. Empty ones are ignored.

        Returns
        -------
        list of Job
            The matching jobs, newest first.
        """
        conditions = {
            "kind = ?": kind,
            "status = ?": query.status,
            "part = ?": query.part,
            "batch = ?": query.batch,
            "instr(words, ?)": query.search and query.search.casefold(),
            "number < (SELECT number FROM jobs WHERE id = ?)": query.before,
        }
        filters = {condition: value for condition, value in conditions.items() if value}
        where_clause = " AND ".join(filters) or "1"
        return self._select_jobs(
            f"{where_clause} ORDER BY number DESC LIMIT ?", *filters.values(), query.limit
        )

    def list_unfinished_jobs(self) -> list[Job]:
        """List the queued and running jobs, oldest first."""
        return self._select_jobs("finished IS NULL ORDER BY number")

    def count_jobs(self, status: JobStatus) -> int:
        """Count jobs by status.

        Parameters
        ----------
        status
            The status.

        Returns
        -------
        int
            The number of jobs with that status.
        """
        return int(self._execute("SELECT count(*) FROM jobs WHERE status = ?", status)[0][0])

    def get_free_bytes(self) -> int:
        """Return the free space on the disk of the jobs directory."""
        return shutil.disk_usage(self.root).free

    def get_available_bytes(self) -> int:
        """Return the free space, less `min_free_bytes` and one label byte per voxel of unfinished scans."""
        reserved_bytes = self._execute("SELECT total(voxels) FROM jobs WHERE finished IS NULL")[0][0]
        return self.get_free_bytes() - self._min_free_bytes - int(reserved_bytes)

    def require_disk_space(self, byte_count: int) -> None:
        """Check that there is space for more data.

        Parameters
        ----------
        byte_count
            The size of the data.

        Raises
        ------
        ApiError
            507, if `byte_count` exceeds `get_available_bytes`.
        """
        if byte_count > self.get_available_bytes():
            raise make_disk_full_error()

    def delete_expired_jobs(self, retention_days: float) -> int:
        """Delete old finished jobs and their files.

        Parameters
        ----------
        retention_days
            How long a job is kept after it finishes.

        Returns
        -------
        int
            The number of deleted jobs.
        """
        expiry_timestamp = (get_utc_now() - timedelta(days=retention_days)).timestamp()
        rows = self._execute("SELECT id FROM jobs WHERE finished < ?", expiry_timestamp)
        for (job_id,) in rows:
            shutil.rmtree(self.get_job_directory(job_id), ignore_errors=True)
            self._execute("DELETE FROM jobs WHERE id = ?", job_id)
        return len(rows)

    def _execute(self, statement: str, *parameters: Any) -> list[Any]:
        with self._lock:
            return self._connection.execute(statement, parameters).fetchall()

    def _select_jobs(self, condition: str, *parameters: Any) -> list[Job]:
        rows = self._execute(f"SELECT id, record FROM jobs WHERE {condition}", *parameters)
        try:
            return [Job.load_json(record, f"job {job_id}") for job_id, record in rows]
        except InputError as error:
            raise JobRecordError(str(error)) from error


def _get_mutable_columns(job: Job) -> tuple[str, float | None, str]:
    """Return the values of the columns `status`, `finished` and `record`."""
    return job.status, job.finished.timestamp() if job.finished else None, job.model_dump_json()
