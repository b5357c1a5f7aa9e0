"""The executor that runs tasks in local worker processes, on CPU cores or GPUs."""

import os
from collections.abc import Sequence
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from typing import Any

import psutil

from plyscope.core.cpu import count_cores
from plyscope.core.execution.scheduler import Task, TaskFailure
from plyscope.core.execution.worker_process import WorkerProcess

_worker_state: dict[str, Any] = {}


def assign_worker_devices(
    gpu_count: int, bytes_per_worker: int, *, worker_count: int | None = None, tasks_per_gpu: int = 1
) -> list[str | None]:
    """Choose the number of workers, and distribute them round-robin over the visible GPUs.

    Parameters
    ----------
    gpu_count
        The number of visible GPUs.
    bytes_per_worker
        The host memory that one worker needs.
    worker_count
        The number of workers. By default it is `tasks_per_gpu` per GPU, or one per CPU core if there is
        no GPU, reduced to what fits in the available memory.
    tasks_per_gpu
        The number of workers that share one GPU.

    Returns
    -------
    list
        For each worker its value of CUDA_VISIBLE_DEVICES, or None if there is no GPU.
    """
    slot_count = gpu_count * tasks_per_gpu or count_cores()
    worker_count = worker_count or max(
        min(slot_count, psutil.virtual_memory().available // bytes_per_worker), 1
    )
    visible_gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpu_count)))).split(",")
    return [visible_gpus[index % gpu_count] if gpu_count else None for index in range(worker_count)]


class ProcessPool:
    """An `Executor` with one independent process per slot, so that a killed process fails only its task.

    Parameters
    ----------
    shared_data
        The first argument of every task. It is sent to each process once.
    devices
        One entry per slot, from `assign_worker_devices`.
    """

    def __init__(self, shared_data: Any, devices: Sequence[str | None]) -> None:
        self._shared_data, self._devices = shared_data, devices
        self._workers: dict[int, WorkerProcess] = {}
        self._busy_slots: dict[Future[Any], int] = {}

    def count_slots(self) -> int:
        """Return the number of worker processes."""
        return len(self._devices)

    def submit(self, task: Task) -> Future[Any]:
        """Start `task` in the first free slot, and return its future."""
        slot = min(set(range(len(self._devices))) - set(self._busy_slots.values()))
        if slot not in self._workers:
            device = self._devices[slot]
            self._workers[slot] = WorkerProcess({} if device is None else {"CUDA_VISIBLE_DEVICES": device})
            self._workers[slot].submit(_store_shared_data, self._shared_data)
        future = self._workers[slot].submit(_run_task, task)
        self._busy_slots[future] = slot
        return future

    def collect(self, future: Future[Any]) -> Any:
        """Free the slot of a finished `future`, and return its task's result or a `TaskFailure`."""
        slot = self._busy_slots.pop(future)
        try:
            outcome = future.result()
        except (BrokenProcessPool, MemoryError):
            outcome = TaskFailure("its process was killed, possibly for lack of memory")
        if isinstance(outcome, TaskFailure):  # only a new process reliably clears a CUDA error
            self._workers.pop(slot).close()
        return outcome

    def close(self) -> None:
        """Kill the worker processes."""
        while self._workers:
            self._workers.popitem()[1].close()


def _store_shared_data(shared_data: Any) -> None:
    _worker_state["shared_data"] = shared_data


def _run_task(task: Task) -> Any:
    return task(_worker_state["shared_data"])
