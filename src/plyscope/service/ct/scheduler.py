"""The life cycle of a scan job: validated, queued, run in a worker, and retried after a crash."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import persistqueue
import persistqueue.serializers.json

from plyscope.core.errors import InputError
from plyscope.core.io.atomic import fsync_directory
from plyscope.ct.analysis.acceptance import validate_limits
from plyscope.ct.analysis.result import load_result
from plyscope.ct.config import SegmentConfig
from plyscope.service.clock import get_utc_now
from plyscope.service.config import MAX_JOB_ATTEMPTS, ServeConfig
from plyscope.service.ct.upload_limits import UploadLimits
from plyscope.service.ct.upload_validation import ValidatedUpload
from plyscope.service.ct.worker_client import TaskCancelledError, WorkerClient, WorkerCrashError
from plyscope.service.errors import ApiError, make_internal_error
from plyscope.service.model_cache import ModelCache
from plyscope.service.observability.logs import logger
from plyscope.service.observability.metrics import Metrics
from plyscope.service.request_settings import Settings, extract_config
from plyscope.service.storage.job import UNFINISHED_STATUSES, Job, Porosity
from plyscope.service.storage.job_store import INPUT_DIRNAME, RESULT_DIRNAME, JobStore

VALIDATION_TIMEOUT_SECONDS = 60
SEGMENTATION_TIMEOUT_SECONDS = 1800
_RETRY_DELAY_SECONDS = 2
_MAX_DISK_FULL_DELAY_SECONDS = 60
_DISK_FULL_STEP = "Waiting for disk space"


class ScanScheduler:
    """Runs scan jobs one at a time, oldest first, in a background thread.

    The queue redelivers a job's id until it is acknowledged, which happens after its final status is stored.

    Parameters
    ----------
    config
        The service's settings.
    store
        The jobs. Its unfinished ones are queued again.
    models
        Provides the current CT model.
    metrics
        Receives durations, crashes and verdicts.
    """

    def __init__(self, config: ServeConfig, store: JobStore, models: ModelCache, metrics: Metrics) -> None:
        self._config, self._store, self._models, self._metrics = config, store, models, metrics
        self._queue = persistqueue.UniqueAckQ(
            str(store.root),
            db_file_name="queue.db",
            multithreading=True,
            serializer=persistqueue.serializers.json,
        )
        stderr_path = store.root / "worker-stderr.txt"
        self._validation_worker = WorkerClient(
            "validate", stderr_path, VALIDATION_TIMEOUT_SECONDS, OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1"
        )
        self._segmentation_worker = WorkerClient("segment", stderr_path, SEGMENTATION_TIMEOUT_SECONDS)
        self._validation_lock, self._stop_event = threading.Lock(), threading.Event()
        self._upload_count = 0
        # The free space does not show a quota, so attempts that fill the disk back off exponentially.
        self._disk_full_delay_seconds, self._next_attempt_time = 0, 0.0
        # Job fields by id, in memory only: progress is not worth a write, which a full disk would reject.
        self._running_fields: dict[str, dict[str, Any]] = {}
        self._blocked_fields: dict[str, dict[str, str]] = {}
        for job in store.list_unfinished_jobs():
            store.update_job(job.id, status="queued")
            self._queue.put(job.id)  # in case of a kill between storing and queueing; duplicates are ignored
        self._thread = threading.Thread(target=self._process_queue, name="scan-scheduler", daemon=True)
        self._thread.start()
        if "ct" in models:
            self._validation_worker.start_process()

    def is_alive(self) -> bool:
        """Test whether the background thread is running."""
        return self._thread.is_alive()

    def close(self) -> None:
        """Stop the workers. The running job is queued again, and its attempt is not counted."""
        self._stop_event.set()
        self._thread.join()
        with self._validation_lock:
            self._validation_worker.stop_process()
        self._queue.close()

    @contextmanager
    def reserve_queue_slot(self) -> Iterator[None]:
        """Reserve a slot during an upload, so that it is not rejected at its end. Use on the event loop only.

        Raises
        ------
        ApiError
            429, if `max_queue` scans are uploading, queued or running.
        """
        unfinished_count = sum(map(self._store.count_jobs, UNFINISHED_STATUSES))
        if self._upload_count + unfinished_count >= self._config.max_queue:
            raise ApiError(429, f"The queue is full, with {self._config.max_queue} scans. Retry later.")
        self._upload_count += 1
        try:
            yield
        finally:
            self._upload_count -= 1

    def submit_job(self, staging_directory: Path, settings: Settings, require_volume: bool = False) -> Job:
        """Validate an uploaded scan, store it, and queue it. Blocks until the job is on the disk.

        Parameters
        ----------
        staging_directory
            With the uploaded files in ``input/``. It becomes the job's directory.
        settings
            The request's settings.
        require_volume
            Whether to reject a scan of one slice.

        Returns
        -------
        Job
            The queued job.

        Raises
        ------
        InputError
            If a limit in `settings` does not apply to the model's phases.
        ApiError
            If the upload is invalid or too large, or its validation fails for an internal reason. 412, if
            it does not satisfy `require_volume`.
        """
        validate_limits(extract_config(SegmentConfig, settings), self._models["ct"].model.manifest.phases)
        upload = self._validate_upload(staging_directory, settings)
        if require_volume and upload.shape[0] == 1:
            raise ApiError(412, f"{upload.name}: has only one slice. Send all slices of the scan.")
        names = {field: settings[field] for field in ("part", "batch") if field in settings}
        job = Job.model_validate({"kind": "ct", "settings": settings, **names, **upload.model_dump()})
        self._store.require_disk_space(job.voxel_count)
        self._store.add_job(job, staging_directory)
        try:
            self._queue.put(job.id)
        except Exception:
            self._finish_job(job.id, status="failed", error="The job could not be queued. Send it again.")
            raise
        logger.info("job accepted", extra={"job": job.id, "voxels": job.voxel_count})
        return job

    def cancel_job(self, job: Job) -> Job:
        """Cancel a job. Cancelling it again has no effect.

        Parameters
        ----------
        job
            The job.

        Returns
        -------
        Job
            The cancelled job.

        Raises
        ------
        ApiError
            409, if the job is done or has failed.
        """
        if cancelled_job := self._finish_job(job.id, status="cancelled"):
            # For a running job, the background thread kills the worker first, and then removes the files.
            if self._running_fields.pop(job.id, None) is None:
                self._clean_up_files(cancelled_job)
            return cancelled_job
        job = self._store.get_job(job.id)
        if job.status != "cancelled":
            raise ApiError(409, f"The job has already finished: its status is {job.status}.")
        return job

    def attach_progress(self, job: Job) -> Job:
        """Add the state that is held only in memory to a stored job.

        Parameters
        ----------
        job
            The stored job.

        Returns
        -------
        Job
            If the job is unfinished, a copy with its current `step` and `progress`.
        """
        fields = self._blocked_fields.get(job.id) or self._running_fields.get(job.id)
        return job.model_copy(update=fields) if job.status in UNFINISHED_STATUSES else job

    def _validate_upload(self, staging_directory: Path, settings: Settings) -> ValidatedUpload:
        with self._validation_lock:
            limits = UploadLimits(
                max_bytes=self._config.max_upload_bytes,
                max_voxels=self._config.max_voxels,
                available_bytes=self._store.get_available_bytes(),
            )
            request = {
                "input_directory": str(staging_directory / INPUT_DIRNAME),
                "settings": settings,
                "limits": limits.model_dump(),
            }
            try:
                return ValidatedUpload(**self._validation_worker.run_task(request, self._stop_event.is_set))
            except TaskCancelledError:
                raise ApiError(503, "The service is shutting down. Retry later.") from None
            except WorkerCrashError as error:
                logger.error("validation crashed", extra={"cause": error.cause, "traceback": error.traceback})
                if error.is_internal:
                    raise make_internal_error() from None
                message = f"The upload cannot be opened as a scan: {error.cause}. Export it again."
                raise ApiError(400, message) from None

    def _process_queue(self) -> None:
        item, is_worker_preloaded = None, False
        while not self._stop_event.is_set():
            try:
                if not is_worker_preloaded and "ct" in self._models:  # so that no job waits for torch to load
                    is_worker_preloaded = True
                    self._segmentation_worker.start_process()
                item = item or self._queue.get(timeout=0.5, raw=True)
                if self._advance_job(item["data"]):
                    self._queue.ack(item)
                    self._queue.clear_acked_data(keep_latest=0)
                    item, is_worker_preloaded = None, False
                    self._disk_full_delay_seconds, self._next_attempt_time = 0, 0.0
            except persistqueue.Empty:
                continue
            except Exception as error:  # such as a disk too full to store a job's status: keep the job
                logger.error("queue stalled", exc_info=error)
                self._stop_event.wait(_RETRY_DELAY_SECONDS)
        self._segmentation_worker.stop_process()

    def _advance_job(self, job_id: str) -> bool:
        """Perform a job's next state transition. Return True once it has finished and is cleaned up."""
        try:
            job = self._store.get_job(job_id)
        except ApiError:  # cancelled, and since deleted by the retention policy
            return True
        if job.status not in UNFINISHED_STATUSES:
            self._clean_up_files(job)
            return True
        if (self._store.get_job_directory(job.id) / RESULT_DIRNAME).exists():
            self._record_result(job)
        elif job.attempts >= MAX_JOB_ATTEMPTS:
            cause = job.error or "the service was killed or lost power"
            message = f"The job crashed {job.attempts} times. In the last attempt, {cause}."
            self._finish_job(job.id, status="failed", error=message)
        elif "ct" not in self._models:
            self._wait_for_retry(job, "Waiting for a CT model")
        elif self._store.get_free_bytes() < job.voxel_count or time.monotonic() < self._next_attempt_time:
            self._wait_for_retry(job, _DISK_FULL_STEP)
        else:
            self._run_attempt(job)
        return False

    def _wait_for_retry(self, job: Job, step: str) -> None:
        blocked_fields = {job.id: {"status": "queued", "step": step}}
        if blocked_fields != self._blocked_fields:
            logger.warning("job blocked", extra={"job": job.id, "step": step})
        self._blocked_fields = blocked_fields
        self._stop_event.wait(_RETRY_DELAY_SECONDS)

    def _revert_attempt(self, job: Job) -> None:
        """Restore the attempt count of `job`, after an interruption that the job did not cause."""
        while True:
            try:
                self._store.update_job(job.id, status="queued", attempts=job.attempts)
                return
            except sqlite3.OperationalError:  # SQLite reports an exceeded quota as a generic I/O error
                if self._stop_event.is_set():
                    raise
                self._wait_for_retry(job, _DISK_FULL_STEP)

    def _run_attempt(self, job: Job) -> None:
        job_directory, cached_model = self._store.get_job_directory(job.id), self._models["ct"]
        self._remove_partial_results(job)
        self._blocked_fields = {}
        running_fields = self._running_fields[job.id] = {"step": "Starting"}
        request = {
            "input_directory": str(job_directory / INPUT_DIRNAME),
            "output_directory": str(job_directory / RESULT_DIRNAME),
            "bundle_directory": str(cached_model.bundle_directory),
            "source": job.source,
            "settings": job.settings,
        }
        try:
            # The attempt is counted first, so that it also counts if the job crashes the whole service.
            running_job = self._store.update_job(
                job.id,
                status="running",
                attempts=job.attempts + 1,
                started=get_utc_now(),
                error=None,
                model=cached_model.manifest.identity,
            )
            if running_job is None:
                return
            logger.info("job started", extra={"job": job.id, "attempt": running_job.attempts})
            if job.started is None:
                self._metrics.job_wait_seconds.observe((get_utc_now() - job.created).total_seconds())
            self._segmentation_worker.run_task(
                request,
                is_cancelled=lambda: job.id not in self._running_fields or self._stop_event.is_set(),
                on_progress=lambda step, fraction: running_fields.update(step=step, progress=fraction),
            )
        except TaskCancelledError:
            self._revert_attempt(job)
        except WorkerCrashError as error:
            self._metrics.worker_crashes.inc()
            logger.error(
                "job crashed", extra={"job": job.id, "cause": error.cause, "traceback": error.traceback}
            )
            self._store.update_job(job.id, status="queued", error=error.cause)
        except ApiError as error:
            if error.status_code == 507:
                self._revert_attempt(job)
                delay_seconds = max(2 * self._disk_full_delay_seconds, _RETRY_DELAY_SECONDS)
                self._disk_full_delay_seconds = min(delay_seconds, _MAX_DISK_FULL_DELAY_SECONDS)
                self._next_attempt_time = time.monotonic() + self._disk_full_delay_seconds
            else:
                self._finish_job(job.id, status="failed", error=error.message)
        finally:
            self._running_fields.pop(job.id, None)
            self._remove_partial_results(job)

    def _record_result(self, job: Job) -> None:
        """Finish a job from its result directory, which an earlier version of plyscope may have written."""
        result_directory = self._store.get_job_directory(job.id) / RESULT_DIRNAME
        fsync_directory(result_directory)
        fsync_directory(result_directory.parent)
        try:
            result = load_result(result_directory)
        except InputError as error:  # the input still exists, so retry the job instead of blocking the queue
            logger.error("result unreadable", extra={"job": job.id}, exc_info=error)
            self._store.update_job(job.id, status="queued", error="the stored result.json was unreadable")
            shutil.rmtree(result_directory)
            return
        porosity = result.porosity and Porosity(
            **result.porosity.model_dump(include=set(Porosity.model_fields))
        )
        finished_job = self._finish_job(
            job.id,
            status="done",
            progress=1.0,
            error=None,
            plyscope_version=result.plyscope_version,
            model=result.model,
            verdict=result.verdict,
            reasons=result.reasons,
            reason_codes=result.reason_codes,
            out_of_distribution=result.unfamiliar,
            porosity=porosity,
            files=sorted(file.name for file in result_directory.iterdir()),
        )
        if finished_job is not None:
            self._metrics.record_specimen("ct", result.verdict, result.unfamiliar)
            start_time = finished_job.started or finished_job.created
            self._metrics.job_seconds.observe((get_utc_now() - start_time).total_seconds())

    def _finish_job(self, job_id: str, **changes: Any) -> Job | None:
        """Store a final status. Return None if the job had already finished."""
        job = self._store.update_job(job_id, **changes)
        if job is not None:
            self._metrics.finished_jobs.labels(job.status).inc()
            logger.info("job ended", extra={"job": job.id, "status": job.status, "verdict": job.verdict})
        return job

    def _remove_partial_results(self, job: Job) -> None:
        for partial_directory in self._store.get_job_directory(job.id).glob(".*.partial"):
            shutil.rmtree(partial_directory, ignore_errors=True)

    def _clean_up_files(self, job: Job) -> None:
        """Remove the uploaded scan, unless `keep_scans` is set or it is needed to diagnose a crash."""
        self._remove_partial_results(job)
        job_directory = self._store.get_job_directory(job.id)
        if job.status == "cancelled":
            shutil.rmtree(job_directory / RESULT_DIRNAME, ignore_errors=True)
        if not (self._config.keep_scans or (job.status == "failed" and job.attempts >= MAX_JOB_ATTEMPTS)):
            shutil.rmtree(job_directory / INPUT_DIRNAME, ignore_errors=True)
        with suppress(OSError):
            job_directory.rmdir()
