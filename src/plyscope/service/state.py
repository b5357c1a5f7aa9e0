"""The state of a running service: its models, its jobs and its background threads."""

import threading
import time
from contextlib import ExitStack
from functools import partial

from plyscope.service.config import ServeConfig
from plyscope.service.ct.scheduler import ScanScheduler
from plyscope.service.model_cache import ModelCache
from plyscope.service.observability.logs import logger
from plyscope.service.observability.metrics import Metrics
from plyscope.service.request_settings import parse_defaults
from plyscope.service.storage.job import UNFINISHED_STATUSES
from plyscope.service.storage.job_store import JobStore
from plyscope.service.tape.predictor import TapePredictor

_MODEL_POLL_INTERVAL_SECONDS = 0.5
_RETENTION_INTERVAL_SECONDS = 600
_MAINTENANCE_RETRY_SECONDS = 10


class ServiceState:
    """Opens the jobs directory, loads the models, and starts the background threads.

    Parameters
    ----------
    config
        The service's settings.
    metrics
        The metrics to update.

    Raises
    ------
    InputError
        If a default, the jobs directory or a model is invalid.
    """

    def __init__(self, config: ServeConfig, metrics: Metrics) -> None:
        self.config, self.metrics = config, metrics
        self.defaults = parse_defaults(config.default)
        with ExitStack() as resources:
            self.store = JobStore(config.jobs_dir, config.min_free_bytes)
            resources.callback(self.store.close)
            self.models = ModelCache(config, self.store.scratch_directory, metrics)
            self.scheduler = ScanScheduler(config, self.store, self.models, metrics)
            resources.callback(self.scheduler.close)
            self.predictor = TapePredictor(self.store, self.models, metrics, self.defaults["tape"])
            resources.callback(self.predictor.close)
            self._resources = resources.pop_all()
        for status in UNFINISHED_STATUSES:
            metrics.queue_jobs.labels(status).set_function(partial(self.store.count_jobs, status))
        metrics.disk_free_bytes.set_function(self.store.get_free_bytes)
        self._stop_event = threading.Event()
        self._maintenance_thread = threading.Thread(
            target=self._run_maintenance, name="maintenance", daemon=True
        )
        self._maintenance_thread.start()

    def is_healthy(self) -> bool:
        """Test whether the background threads are running."""
        return self._maintenance_thread.is_alive() and self.scheduler.is_alive()

    def close(self) -> None:
        """Stop the threads and the workers, and release the jobs directory."""
        self._stop_event.set()
        self._maintenance_thread.join()
        self._resources.close()

    def _run_maintenance(self) -> None:
        """Reload changed models and delete expired jobs, until `close`."""
        next_retention_time, delay_seconds = 0.0, 0.0
        while not self._stop_event.wait(delay_seconds):
            delay_seconds = _MODEL_POLL_INTERVAL_SECONDS
            try:
                self.models.reload_changed_models()
                if self.config.retention_days and time.monotonic() > next_retention_time:
                    next_retention_time = time.monotonic() + _RETENTION_INTERVAL_SECONDS
                    if deleted_count := self.store.delete_expired_jobs(self.config.retention_days):
                        logger.info("jobs expired", extra={"count": deleted_count})
            except Exception as error:
                logger.error("maintenance failed", exc_info=error)
                delay_seconds = _MAINTENANCE_RETRY_SECONDS
