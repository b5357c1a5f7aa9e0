"""Prometheus metrics. All label values come from fixed sets, so clients cannot raise their cardinality."""

import math
import threading
from collections import deque
from functools import partial
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from plyscope.core.verdict import Verdict
from plyscope.service.config import KINDS, Kind

RECENT_SPECIMEN_COUNT = 100
_REQUEST_BUCKETS_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
_JOB_BUCKETS_SECONDS = (1, 5, 15, 60, 180, 600, 1800, 3600, 14_400)


class Metrics:
    """The metrics of one service, in a private `registry`."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        create_counter = partial(Counter, namespace="plyscope", registry=self.registry)
        create_gauge = partial(Gauge, namespace="plyscope", registry=self.registry)
        create_histogram = partial(Histogram, namespace="plyscope", registry=self.registry)

        self.request_seconds = create_histogram(
            "request_seconds", "Request latency", ["route", "status"], buckets=_REQUEST_BUCKETS_SECONDS
        )
        self.queue_jobs = create_gauge("queue_jobs", "Scan jobs that are queued or running", ["status"])
        self.job_wait_seconds = create_histogram(
            "job_wait_seconds", "Time from accepting a scan to starting it", buckets=_JOB_BUCKETS_SECONDS
        )
        self.job_seconds = create_histogram(
            "job_seconds", "Time to inspect a scan", buckets=_JOB_BUCKETS_SECONDS
        )
        self.finished_jobs = create_counter("jobs", "Scan jobs that have finished", ["status"])
        self.worker_crashes = create_counter("worker_crashes", "Job attempts that crashed or timed out")
        self.disk_free_bytes = create_gauge("disk_free_bytes", "Free space in the jobs directory")
        self.model_info = create_gauge(
            "model_info", "The models in use", ["kind", "architecture", "version", "hash"]
        )
        self.model_stale = create_gauge(
            "model_stale", "1 while a model's directory holds a bundle that failed to load", ["kind"]
        )
        self._verdicts = create_counter("verdicts", "Specimens by verdict", ["kind", "verdict"])
        self._out_of_distribution = create_counter("unfamiliar", "Out-of-distribution specimens", ["kind"])
        recent_fraction = create_gauge(
            "unfamiliar_share",
            f"Out-of-distribution fraction of the last {RECENT_SPECIMEN_COUNT} specimens",
            ["kind"],
        )

        self._lock = threading.Lock()
        self._recent_flags = {kind: deque[bool](maxlen=RECENT_SPECIMEN_COUNT) for kind in KINDS}
        for kind in KINDS:  # a series must start at zero for its first event to count as an increase
            self._out_of_distribution.labels(kind)
            recent_fraction.labels(kind).set_function(partial(self._compute_recent_fraction, kind))
            for verdict in get_args(Verdict):
                self._verdicts.labels(kind, verdict)

    def record_specimen(self, kind: Kind, verdict: Verdict, out_of_distribution: bool) -> None:
        """Count one inspected specimen.

        Parameters
        ----------
        kind
            The kind of inspection.
        verdict
            The specimen's verdict.
        out_of_distribution
            Whether the specimen differs from the model's training data.
        """
        self._verdicts.labels(kind, verdict).inc()
        if out_of_distribution:
            self._out_of_distribution.labels(kind).inc()
        with self._lock:
            self._recent_flags[kind].append(out_of_distribution)

    def _compute_recent_fraction(self, kind: Kind) -> float:
        with self._lock:
            flags = self._recent_flags[kind]
            return sum(flags) / len(flags) if flags else math.nan
