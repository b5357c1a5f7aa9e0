"""The executor that runs tasks on an existing Ray cluster, whose nodes need no common file system."""

import logging
import socket
from concurrent.futures import Future
from typing import Any

import ray
from ray.exceptions import RayError

from plyscope.core.errors import InputError
from plyscope.core.execution.scheduler import Task, TaskFailure
from plyscope.ct.study.config import RunnerConfig

_CONNECT_TIMEOUT_SECONDS = 10
_RESOURCE_RESOLUTION = 10_000  # Ray counts fractional resources in units of 1/10,000


class RayPool:
    """An `Executor` on a Ray cluster. Each task takes one core and, if there are GPUs, a fraction of one.

    Parameters
    ----------
    shared_data
        The first argument of every task. It is put in Ray's object store once.
    config
        The cluster's address, and the concurrency limits.

    Raises
    ------
    InputError
        If the cluster is unreachable, or rejects the connection.
    """

    def __init__(self, shared_data: Any, config: RunnerConfig) -> None:
        host, _, port = str(config.ray).rpartition(":")
        try:
            if host:  # `ray.init` would retry an unreachable address for minutes
                socket.create_connection((host.strip("[]"), int(port)), _CONNECT_TIMEOUT_SECONDS).close()
            ray.init(config.ray, logging_level=logging.ERROR, log_to_driver=False)
        except (OSError, OverflowError, RayError, RuntimeError, ValueError) as error:
            cause = f"cannot connect to the Ray cluster at {config.ray} ({str(error).strip():.300})"
            hint = "Run the study on one of the cluster's nodes, with its authentication token"
            raise InputError(cause, hint=hint) from error
        self._config, self._shared_data_reference = config, ray.put(shared_data)
        self._has_gpus = bool(ray.cluster_resources().get("GPU"))
        gpu_fraction = _RESOURCE_RESOLUTION // config.trials_per_gpu / _RESOURCE_RESOLUTION
        # `run_tasks` does the retries.
        decorator = ray.remote(num_cpus=1, num_gpus=gpu_fraction if self._has_gpus else 0, max_retries=0)
        self._remote_function = decorator(_run_task)

    def count_slots(self) -> int:
        """Return the configured worker count, or the number of tasks that the live nodes can hold."""
        resources = ray.cluster_resources()
        slot_count = resources.get("CPU", 0)
        if self._has_gpus:
            slot_count = min(slot_count, resources.get("GPU", 0) * self._config.trials_per_gpu)
        return self._config.workers or max(int(slot_count), 1)

    def submit(self, task: Task) -> Future[Any]:
        """Submit `task` to the cluster, and return its future."""
        future: Future[Any] = self._remote_function.remote(task, self._shared_data_reference).future()
        return future

    def collect(self, future: Future[Any]) -> Any:
        """Return the result of a finished `future`, or a `TaskFailure` if its worker or node died."""
        try:
            return future.result()
        except RayError as error:
            return TaskFailure(f"{type(error).__name__}: {str(error).strip():.300}")

    def close(self) -> None:
        """Disconnect from the cluster, which keeps running."""
        ray.shutdown()


def _run_task(task: Task, shared_data: Any) -> Any:
    return task(shared_data)
