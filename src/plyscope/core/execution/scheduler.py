"""Scheduling of many torch tasks that share one dataset, with retries, on any executor."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol

import torch

from plyscope.core.execution.code_fingerprint import compute_code_fingerprint
from plyscope.core.progress import set_progress_callback

_MAX_ATTEMPTS = 3
_SLOT_POLL_SECONDS = 10
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskFailure:
    """The outcome of a task that raised an exception or whose worker died."""

    reason: str


@dataclass(frozen=True)
class Task:
    """The call ``function(shared_data, *arguments)``, for a worker whose code has `code_fingerprint`."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    code_fingerprint: str

    def __call__(self, shared_data: Any) -> Any:
        """Run the task in this process, and return its result or a `TaskFailure`."""
        if compute_code_fingerprint(self.function.__module__) != self.code_fingerprint:
            return TaskFailure("the worker has another version of plyscope or torch")
        # Floating-point sums depend on the thread count, and results must not depend on the worker count.
        torch.set_num_threads(1)
        torch.set_flush_denormal(True)
        try:
            with set_progress_callback(lambda step, fraction: None):
                return self.function(shared_data, *self.arguments)
        except Exception as error:
            return TaskFailure(f"{type(error).__name__}: {error}"[:500])
        finally:
            torch.cuda.empty_cache()


class Executor(Protocol):
    """Workers that each hold the shared data, and run tasks on it: local processes or a Ray cluster."""

    def count_slots(self) -> int:
        """Return the number of tasks that can run concurrently at present."""

    def submit(self, task: Task) -> Future[Any]:
        """Start `task` in a free slot, and return its future."""

    def collect(self, future: Future[Any]) -> Any:
        """Free the slot of a finished `future`, and return its task's result or a `TaskFailure`."""

    def close(self) -> None:
        """Stop the workers, including those that are running a task."""


def run_tasks[ItemT, ResultT](
    executor: Executor,
    function: Callable[..., ResultT],
    items: Iterable[ItemT],
    get_arguments: Callable[[ItemT], tuple[Any, ...]],
    get_name: Callable[[ItemT], str] = str,
) -> Iterator[tuple[ItemT, ResultT | TaskFailure]]:
    """Run one task per item, and yield the outcomes in order of completion.

    A failed task is retried after all others, in case a machine was lost, and then once more with no
    concurrent task, in case it ran out of memory.

    Parameters
    ----------
    executor
        The workers.
    function
        An importable function, called as ``function(shared_data, *get_arguments(item))`` with one torch
        thread.
    items
        The work items.
    get_arguments
        Builds an item's arguments. It is called only when the task starts.
    get_name
        Names an item in the log.

    Yields
    ------
    item
        The work item.
    outcome
        The function's result, or the `TaskFailure` of the last attempt.
    """
    queued, fingerprint = deque(items), compute_code_fingerprint(function.__module__)
    running: dict[Future[Any], ItemT] = {}

    def fill_slots(is_exclusive: bool) -> None:
        while queued and len(running) < (1 if is_exclusive else max(executor.count_slots(), 1)):
            item = queued.popleft()
            running[executor.submit(Task(function, get_arguments(item), fingerprint))] = item

    for attempt in range(1, _MAX_ATTEMPTS + 1):
        is_last_attempt, failed_items = attempt == _MAX_ATTEMPTS, []
        fill_slots(is_last_attempt)
        while running:
            done = wait(running, timeout=_SLOT_POLL_SECONDS, return_when=FIRST_COMPLETED).done
            outcomes = [(running.pop(future), executor.collect(future)) for future in done]
            fill_slots(is_last_attempt)  # before yielding, so that no worker waits for the consumer
            for item, outcome in outcomes:
                if isinstance(outcome, TaskFailure):
                    message = "%s failed on attempt %d of %d (%s)."
                    log.warning(message, get_name(item), attempt, _MAX_ATTEMPTS, outcome.reason)
                    if not is_last_attempt:
                        failed_items.append(item)
                        continue
                yield item, outcome
        queued.extend(failed_items)
