"""The service's side of a worker process. `worker_main` describes the protocol."""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Literal

import psutil

from plyscope.core.progress import ProgressCallback
from plyscope.service.config import API_KEY_ENV_VAR
from plyscope.service.errors import ApiError

_WORKER_MODULE = "plyscope.service.ct.worker_main"
_MAX_IDLE_RSS_BYTES = 1_500_000_000
_POLL_INTERVAL_SECONDS = 0.1
_SIGKILL_RETURN_CODE = -9
_MIN_NTSTATUS_ERROR = 0xC000_0000  # the exit codes of crashes on Windows, such as an access violation


class WorkerCrashError(Exception):
    """The worker died, timed out, or raised an unexpected exception.

    Parameters
    ----------
    cause
        A clause that is safe to show to a client.
    is_internal
        False for a timeout or a crash in native code, which is how a decoder fails on a malformed file.
        True for an exception, an exit, or a kill by the operating system.
    traceback
        The redacted traceback of an exception, for the log.
    """

    def __init__(self, cause: str, *, is_internal: bool, traceback: list[str] | None = None) -> None:
        super().__init__(cause)
        self.cause, self.is_internal, self.traceback = cause, is_internal, traceback


class TaskCancelledError(Exception):
    """The task was cancelled, and its process was killed."""


class WorkerClient:
    """Runs one task at a time in a child process, which is replaced if it dies or retains too much memory.

    Parameters
    ----------
    role
        The task that the process runs.
    stderr_path
        The file to which its stderr is appended.
    timeout_seconds
        The longest time that a task may run without reporting progress.
    **environment
        Additional environment variables. The API key is never passed on.
    """

    def __init__(
        self,
        role: Literal["validate", "segment"],
        stderr_path: Path,
        timeout_seconds: float,
        **environment: str,
    ) -> None:
        self._role, self._stderr_path, self._timeout_seconds = role, stderr_path, timeout_seconds
        inherited = {name: value for name, value in os.environ.items() if name != API_KEY_ENV_VAR}
        self._environment = inherited | environment
        self._process: subprocess.Popen[bytes] | None = None
        self._output_lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def start_process(self) -> subprocess.Popen[bytes]:
        """Start the process unless it is running, and return it."""
        if self._process is None or self._process.poll() is not None:
            self.stop_process()
            with self._stderr_path.open("ab") as stderr:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", _WORKER_MODULE, self._role],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    env=self._environment,
                )
            self._output_lines = queue.SimpleQueue()
            arguments = (self._process.stdout, self._output_lines)
            threading.Thread(target=_forward_lines, args=arguments, daemon=True).start()
        return self._process

    def stop_process(self) -> None:
        """Kill the process, if there is one, and wait for it."""
        process, self._process = self._process, None
        if process is not None and process.stdin is not None:
            process.kill()
            process.wait()
            with suppress(OSError):
                process.stdin.close()

    def run_task(
        self,
        request: dict[str, Any],
        is_cancelled: Callable[[], bool],
        on_progress: ProgressCallback = lambda step, fraction: None,
    ) -> Any:
        """Run one task, and wait for its result.

        Parameters
        ----------
        request
            The task's JSON-serializable arguments.
        is_cancelled
            Polled while the task runs.
        on_progress
            Called with the step's name and the completed fraction.

        Returns
        -------
        object
            The decoded result.

        Raises
        ------
        ApiError
            If the task rejects its input, or the disk is full.
        WorkerCrashError
            If the process dies or times out, or the task raises any other exception.
        TaskCancelledError
            Once `is_cancelled` returns True.
        """
        process = self.start_process()
        try:
            _send_request(process, request)
            outcome = self._wait_for_outcome(process, is_cancelled, on_progress)
        except BaseException:
            self.stop_process()
            raise
        with suppress(psutil.Error):
            if "traceback" in outcome or psutil.Process(process.pid).memory_info().rss > _MAX_IDLE_RSS_BYTES:
                self.stop_process()
        if traceback := outcome.get("traceback"):
            raise WorkerCrashError(
                f"the worker raised {traceback[-1]}", is_internal=True, traceback=traceback
            )
        if "api_error" in outcome:
            raise ApiError(*outcome["api_error"])
        return outcome["result"]

    def _wait_for_outcome(
        self,
        process: subprocess.Popen[bytes],
        is_cancelled: Callable[[], bool],
        on_progress: ProgressCallback,
    ) -> dict[str, Any]:
        last_message_time = time.monotonic()
        while not is_cancelled():
            try:
                line = self._output_lines.get(timeout=_POLL_INTERVAL_SECONDS)
            except queue.Empty:
                if time.monotonic() - last_message_time > self._timeout_seconds:
                    cause = f"the worker made no progress for {self._timeout_seconds:.0f} s"
                    raise WorkerCrashError(cause, is_internal=False) from None
                continue
            if not line.endswith(b"\n"):
                raise _make_exit_error(process.wait())
            last_message_time, message = time.monotonic(), dict(json.loads(line))
            if "progress" not in message:
                return message
            on_progress(*message["progress"])
        raise TaskCancelledError


def _send_request(process: subprocess.Popen[bytes], request: dict[str, Any]) -> None:
    assert process.stdin is not None
    with suppress(BrokenPipeError):  # a dead process is detected by the end of its output
        process.stdin.write(json.dumps(request).encode() + b"\n")
        process.stdin.flush()


def _make_exit_error(return_code: int) -> WorkerCrashError:
    if return_code == _SIGKILL_RETURN_CODE:
        return WorkerCrashError("the worker was killed, possibly for lack of memory", is_internal=True)
    is_native_crash = return_code < 0 or return_code >= _MIN_NTSTATUS_ERROR
    return WorkerCrashError(f"the worker exited with code {return_code}", is_internal=not is_native_crash)


def _forward_lines(stream: IO[bytes], lines: queue.SimpleQueue[bytes]) -> None:
    """Put each line of `stream` in the queue, and then an empty one to mark the end."""
    with stream:
        for line in stream:
            lines.put(line)
    lines.put(b"")
