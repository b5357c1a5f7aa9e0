"""A child process that runs Python calls, on loky. Importing this module does not import torch."""

import os
import signal
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from loky import ProcessPoolExecutor
from tqdm import tqdm

_BASE_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",  # a file in the working directory must not shadow a module
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # loky would restart a worker that grows, and lose its state
}


class WorkerProcess:
    """One child process that runs calls in order, and exits when its parent does, even on SIGKILL.

    It starts on the first call, and does not import the parent's ``__main__`` module.

    Parameters
    ----------
    environment
        Environment variables to set in the child before it imports anything.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._pipe_reader, self._pipe_writer = Pipe(duplex=False)
        self._executor = ProcessPoolExecutor(
            1,
            initializer=_initialize_worker,
            initargs=(self._pipe_reader,),
            env={**_BASE_ENVIRONMENT, **environment},
        )

    def submit[T](self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Queue a call.

        Parameters
        ----------
        function
            An importable function.
        *arguments
            Its arguments.

        Returns
        -------
        Future
            The call's future. It raises `BrokenProcessPool` if the process has died.
        """
        future: Future[T] = Future()
        try:
            future = self._executor.submit(function, *arguments)
        except BrokenProcessPool as error:
            future.set_exception(error)
        return future

    def close(self) -> None:
        """Kill the process, and wait for it to exit."""
        self._executor.shutdown(kill_workers=True)
        self._pipe_writer.close()
        self._pipe_reader.close()


def _initialize_worker(parent_pipe: Connection) -> None:
    def exit_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent_pipe.recv_bytes()  # nothing is sent, so this returns only when the parent exits
        os._exit(0)

    tqdm.set_lock(threading.RLock())  # its default is a semaphore, which a killed process would leak
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
