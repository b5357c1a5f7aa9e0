"""Running a decoder of untrusted files in a child process, under time and memory limits."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from typing import Any

from plyscope.core.execution.worker_process import WorkerProcess

# Each BLAS thread reserves buffers, which would count against the memory limit.
_SINGLE_THREAD_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class IsolatedCallError(Exception):
    """An isolated call exceeded its time or memory limit, or its process crashed."""


def run_isolated[T](
    function: Callable[..., T], *arguments: Any, timeout_seconds: float, memory_limit_bytes: int
) -> T:
    """Call a function in a new process, whose stdout and stderr are discarded.

    Parameters
    ----------
    function
        An importable function. An exception that it raises is raised in the caller.
    *arguments
        Its arguments.
    timeout_seconds
        The time limit, including the start of the process.
    memory_limit_bytes
        The limit on the process's data segment. It is enforced on Linux only.

    Returns
    -------
    object
        The function's result.

    Raises
    ------
    IsolatedCallError
        If a limit is exceeded, or the process crashes.
    """
    with closing(WorkerProcess(_SINGLE_THREAD_ENVIRONMENT)) as worker:
        future: Future[T] = worker.submit(_call_with_memory_limit, function, arguments, memory_limit_bytes)
        try:
            return future.result(timeout_seconds)
        except TimeoutError as error:
            raise IsolatedCallError(f"exceeded the time limit of {timeout_seconds:g} s") from error
        except MemoryError as error:
            raise IsolatedCallError(f"exceeded the memory limit of {memory_limit_bytes:,} bytes") from error
        except BrokenProcessPool as error:
            raise IsolatedCallError("crashed its process") from error


def _call_with_memory_limit[T](function: Callable[..., T], arguments: tuple[Any, ...], limit_bytes: int) -> T:
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        os.dup2(null_descriptor, descriptor)
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (limit_bytes, limit_bytes))
    return function(*arguments)
