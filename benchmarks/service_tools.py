"""Shared by the service benchmarks: server processes, a low-overhead client, and memory measurement."""

import asyncio
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

PLYSCOPE_COMMAND = [sys.executable, "-m", "plyscope"]
PREDICT_ROUTE, CT_JOBS_ROUTE = "/v1/tape/predict", "/v1/ct/jobs"
_EMPTY_SERVICE_SOURCE = """
import bentoml

@bentoml.service
class Empty:
    @bentoml.api
    async def empty(self) -> dict:
        return {}
"""


@dataclass(frozen=True)
class RunningServer:
    """A server process on loopback, with a client for it."""

    port: int
    client: httpx.Client
    process: psutil.Process
    log_path: Path


@contextmanager
def _run_server(command: list[str], directory: Path) -> Iterator[RunningServer]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    environment = os.environ | {
        "BENTOML_DO_NOT_TRACK": "true",
        "BENTOML_HOME": str(directory),
        "PLYSCOPE_API_KEY": "",
    }
    command = [*command, "--host", "127.0.0.1", "--port", str(port)]
    log_path = directory / "log"
    with log_path.open("w") as log:
        process = subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client:
            while True:
                if process.poll() is not None:
                    sys.exit(log_path.read_text())
                with suppress(httpx.TransportError):
                    if client.get("/readyz").is_success:
                        break
                time.sleep(0.2)
            yield RunningServer(port, client, psutil.Process(process.pid), log_path)
    finally:
        process.terminate()
        process.wait()


@contextmanager
def run_plyscope_server(models_directory: Path) -> Iterator[RunningServer]:
    """Run `plyscope serve` with a temporary jobs directory.

    Parameters
    ----------
    models_directory
        The value of ``--models-dir``.

    Yields
    ------
    RunningServer
        The server, once its workers have finished their imports.
    """
    command = [*PLYSCOPE_COMMAND, "serve", "--models-dir", str(models_directory.resolve())]
    with tempfile.TemporaryDirectory() as directory, _run_server(command, Path(directory)) as server:
        while any(worker.cpu_percent(0.3) for worker in server.process.children()):
            pass
        yield server


@contextmanager
def run_empty_server() -> Iterator[RunningServer]:
    """Run `bentoml serve` with its defaults. The endpoint ``/empty`` is async, which is faster in BentoML."""
    command = [sys.executable, "-m", "bentoml", "serve", "empty:Empty"]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "empty.py").write_text(_EMPTY_SERVICE_SOURCE)
        with _run_server(command, Path(directory)) as server:
            yield server


def measure_private_memory_mb(processes: list[psutil.Process]) -> float:
    """Measure resident memory without file-backed pages, which vary with the page cache and hide leaks.

    Parameters
    ----------
    processes
        The processes. Those that have exited are skipped.

    Returns
    -------
    float
        The total, in MB.
    """
    total_bytes = 0
    for process in processes:
        with suppress(psutil.Error):
            memory = process.memory_info()
            total_bytes += memory.rss - getattr(memory, "shared", 0)
    return total_bytes / 1e6


def measure_latencies(
    port: int, route: str, bodies: list[bytes], client_count: int, duration_seconds: float
) -> list[float]:
    """Run a closed-loop load test on raw sockets, since httpx would use more CPU time than the servers.

    Parameters
    ----------
    port, route
        The endpoint on loopback.
    bodies
        The JSON bodies, which are posted in rotation.
    client_count
        The number of connections. Each sends its next request as soon as it has a response.
    duration_seconds
        The length of the test.

    Returns
    -------
    list of float
        The latency of each request, in seconds.
    """
    header_template = (
        "POST {} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n"
    )
    requests = [header_template.format(route, len(body)).encode() + body for body in bodies]
    latencies: list[float] = []

    async def run_client(end_time: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (start_time := time.perf_counter()) < end_time:
            writer.write(requests[len(latencies) % len(requests)])
            headers = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
            assert headers.startswith(b"http/1.1 200"), body
            latencies.append(time.perf_counter() - start_time)
        writer.close()

    async def run_clients() -> None:
        end_time = time.perf_counter() + duration_seconds
        await asyncio.gather(*(run_client(end_time) for _ in range(client_count)))

    asyncio.run(run_clients())
    return latencies


def submit_scan(client: httpx.Client, scan_path: Path, **fields: str) -> str:
    """Upload a scan.

    Parameters
    ----------
    client
        The server's client.
    scan_path
        The file, which is streamed.
    **fields
        The form's other fields.

    Returns
    -------
    str
        The job's URL.
    """
    with scan_path.open("rb") as file:
        response = client.post(CT_JOBS_ROUTE, data=fields, files={"file": file})
    return response.raise_for_status().headers["location"]


def wait_for_status(client: httpx.Client, job_url: str, status: str) -> None:
    """Poll a job until it has a status.

    Parameters
    ----------
    client
        The server's client.
    job_url
        The job's URL.
    status
        The expected status. The job must not finish with another.
    """
    while (job := client.get(job_url).json())["status"] != status:
        assert job["status"] in ("queued", "running"), job
        time.sleep(0.1)
