"""A child process that validates or segments scans, so that no scan can crash, block or bloat the service.

It reads one JSON request per line from stdin. For each it writes to stdout any number of lines of
``{"progress": [step, fraction]}``, and then one of ``{"result": ...}``, ``{"api_error": [status, message]}``
and ``{"traceback": [...]}``.
"""

import json
import logging
import os
import queue
import signal
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable
from contextlib import chdir, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plyscope.core.errors import InputError, find_disk_full_cause
from plyscope.core.progress import set_progress_callback
from plyscope.ct.config import ReadConfig, SegmentConfig
from plyscope.service.ct.upload_limits import UploadLimits
from plyscope.service.ct.upload_validation import validate_upload
from plyscope.service.errors import ApiError, format_input_error, make_disk_full_error
from plyscope.service.observability.logs import format_redacted_traceback
from plyscope.service.request_settings import extract_config

if TYPE_CHECKING:
    from plyscope.ct import Model

type Request = dict[str, Any]
type Task = Callable[[Request], Any]

VALIDATION_MEMORY_LIMIT_BYTES = 4 * 2**30
_HAS_MEMORY_LIMIT = sys.platform == "linux"
_PROGRESS_INTERVAL_SECONDS = 0.2


def _run_validation(request: Request) -> Any:
    config = extract_config(ReadConfig, request["settings"])
    try:
        return validate_upload(config, UploadLimits(**request["limits"])).model_dump()
    except MemoryError as error:
        # A decoder that allocates what a malformed header declares reaches the limit. Our code must not.
        if not _HAS_MEMORY_LIMIT or _is_raised_by_plyscope(error):
            raise
        limit = f"{VALIDATION_MEMORY_LIMIT_BYTES / 2**30:g} GiB"
        message = f"Decoding the scan's header exceeds the memory limit of {limit}. Export the scan again."
        raise ApiError(413, message) from None


def _is_raised_by_plyscope(error: BaseException) -> bool:
    """Test whether the innermost Python frame of the traceback is in this package."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return str(frame.f_globals.get("__package__")).partition(".")[0] == "plyscope"


@lru_cache(maxsize=1)
def _load_model(bundle_directory: str) -> Model:
    from plyscope import ct

    try:
        return ct.load_model(Path(bundle_directory))
    except InputError as error:  # the bundle is the service's private copy, not the client's input
        raise RuntimeError("the cached model bundle failed to load") from error


def _run_segmentation(request: Request) -> None:
    from plyscope import ct

    config = extract_config(SegmentConfig, request["settings"])
    model = _load_model(request["bundle_directory"])
    ct.segment(Path(request["source"]), model, Path(request["output_directory"]), config)


def _prepare_validation() -> Task:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(
            resource.RLIMIT_DATA, (VALIDATION_MEMORY_LIMIT_BYTES, VALIDATION_MEMORY_LIMIT_BYTES)
        )
    return _run_validation


def _prepare_segmentation() -> Task:
    from plyscope.ct import segment  # noqa: F401  (imports torch now, so that the first job need not wait)

    return _run_segmentation


def _lower_process_priority() -> None:
    """Yield the CPU to the service, and be killed first if memory runs out. Later threads inherit this."""
    if sys.platform != "win32":
        os.nice(5)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _read_requests(requests: queue.SimpleQueue[Request]) -> None:
    for line in sys.stdin:
        requests.put(json.loads(line))
    os._exit(0)  # the service has exited, and will run the job again when it restarts


def execute_task(task: Task, request: Request) -> dict[str, Any]:
    """Run a task in the upload's directory, so that its results and messages contain no server path.

    Parameters
    ----------
    task
        The function to call with `request`.
    request
        Its arguments, with the key ``input_directory``.

    Returns
    -------
    dict
        The outcome message: ``result``, ``api_error`` for invalid input or a full disk, else ``traceback``.
    """
    input_directory = Path(request["input_directory"])
    try:
        with chdir(input_directory):
            return {"result": task(request)}
    except ApiError as error:
        api_error = error
    except Exception as error:
        if find_disk_full_cause(error):
            api_error = make_disk_full_error()
        elif isinstance(error, InputError):
            api_error = ApiError(400, format_input_error(error, input_directory))
        else:
            return {"traceback": format_redacted_traceback(error)}
    return {"api_error": [api_error.status_code, api_error.message]}


def run_worker(role: str) -> None:
    """Execute requests until stdin is closed, and then exit the process.

    Parameters
    ----------
    role
        ``"validate"`` or ``"segment"``.
    """
    # A service manager signals the whole process group. The service then kills this process itself, and
    # does not count that as a crash.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    _lower_process_priority()
    logging.disable()
    warnings.simplefilter("ignore")
    message_stream = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # a library's output must not be parsed as a message
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    task = {"validate": _prepare_validation, "segment": _prepare_segmentation}[role]()
    last_report_time = 0.0

    def report_progress(step: str, fraction: float) -> None:
        nonlocal last_report_time
        if time.monotonic() - last_report_time > _PROGRESS_INTERVAL_SECONDS:
            last_report_time = time.monotonic()
            message_stream.write(json.dumps({"progress": [step, fraction]}) + "\n")

    with set_progress_callback(report_progress):
        while True:
            message_stream.write(json.dumps(execute_task(task, requests.get())) + "\n")


if __name__ == "__main__":
    run_worker(sys.argv[1])
