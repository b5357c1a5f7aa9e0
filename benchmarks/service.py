"""Speed and memory of the service, with the client on the same machine. Run it after `make run`.

python benchmarks/service.py [profiles] [scans] [upload]
"""

import argparse
import json
import subprocess
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import numpy as np
from service_tools import (
    PLYSCOPE_COMMAND,
    PREDICT_ROUTE,
    RunningServer,
    measure_latencies,
    measure_private_memory_mb,
    run_empty_server,
    run_plyscope_server,
    submit_scan,
    wait_for_status,
)

from plyscope import tape
from plyscope.ct.synthetic.sample import generate_coupon, write_synthetic_scan

SCAN_SHAPES = ((32, 256, 256), (256, 640, 640), (1024, 800, 800))
UPLOAD_SHAPE = (1000, 1000, 1000)
ROUND_SECONDS = 1.5


def _encode_request(profiles: list[np.ndarray]) -> bytes:
    return json.dumps({"heights_um": [profile.tolist() for profile in profiles], "spacing_um": 3}).encode()


def _encode_single_profile_requests(profiles: list[np.ndarray]) -> list[bytes]:
    return [_encode_request([profile]) for profile in profiles[:200]]


def _benchmark_profiles(server: RunningServer, profiles: list[np.ndarray]) -> None:
    """Compare single-profile requests with an empty endpoint, and time large requests."""
    with run_empty_server() as empty_server:
        endpoints = (
            (server.port, PREDICT_ROUTE, _encode_single_profile_requests(profiles)),
            (empty_server.port, "/empty", [b"{}"]),
        )
        for endpoint in endpoints:  # warm-up
            measure_latencies(*endpoint, client_count=16, duration_seconds=0.5)
        for client_count in (1, 16):
            rounds = [
                [measure_latencies(*endpoint, client_count, ROUND_SECONDS) for endpoint in endpoints]
                for _ in range(3)
            ]
            throughput, empty_throughput = (
                median(len(latencies) / ROUND_SECONDS for latencies in endpoint_rounds)
                for endpoint_rounds in zip(*rounds, strict=True)
            )
            latency_ms = 1e3 * median(latency for latencies, _ in rounds for latency in latencies)
            print(
                f"one profile, {client_count} client(s): median {latency_ms:.1f} ms, "
                f"{throughput:.0f} requests/s; empty endpoint {empty_throughput:.0f} requests/s; "
                f"ratio {throughput / empty_throughput:.2f}"
            )
    for profile_count in (1000, 9000):
        body = _encode_request((profiles * 10)[:profile_count])
        latency = median(measure_latencies(server.port, PREDICT_ROUTE, [body], 1, duration_seconds=2.5))
        print(f"{profile_count} profiles in one request of {len(body) / 1e6:.0f} MB: median {latency:.2f} s")


def _benchmark_scans(
    server: RunningServer, profiles: list[np.ndarray], models_directory: Path, directory: Path
) -> None:
    """Compare scan jobs with `ct segment`, and measure the profile latency during a scan."""
    client = server.client
    for shape in SCAN_SHAPES:
        scan_path = directory / f"{shape[0]}.tif"
        slab = generate_coupon(0.02, 0.1, 7, (16, *shape[1:]))[0]
        write_synthetic_scan(scan_path, np.tile(slab, (shape[0] // 16, 1, 1)))
        arguments = [
            "ct",
            "segment",
            scan_path,
            "-m",
            models_directory / "ct",
            "-o",
            scan_path.with_suffix(""),
        ]
        start_time = time.perf_counter()
        subprocess.run([*PLYSCOPE_COMMAND, *arguments], check=True, capture_output=True)
        command_seconds = time.perf_counter() - start_time

        start_time = time.perf_counter()
        wait_for_status(client, job_url := submit_scan(client, scan_path), "done")
        for filename in client.get(job_url).json()["files"]:
            client.get(f"{job_url}/{filename}").raise_for_status()
        http_seconds = time.perf_counter() - start_time
        print(
            f"scan of {shape}: command {command_seconds:.1f} s; "
            f"HTTP with upload and downloads {http_seconds:.1f} s; ratio {http_seconds / command_seconds:.2f}"
        )
    bodies = _encode_single_profile_requests(profiles)
    wait_for_status(client, job_url := submit_scan(client, scan_path), "running")
    for client_count in (1, 16):
        latencies_ms = 1e3 * np.array(measure_latencies(server.port, PREDICT_ROUTE, bodies, client_count, 3))
        print(
            f"one profile during a scan, {client_count} client(s): median {np.median(latencies_ms):.1f} ms, "
            f"99th percentile {np.percentile(latencies_ms, 99):.1f} ms"
        )
    assert client.get(job_url).json()["status"] == "running", "the scan finished before the measurement"
    client.post(f"{job_url}/cancel")


def _benchmark_upload(server: RunningServer, directory: Path) -> None:
    """Measure the time and the peak memory of a 2 GB upload."""
    scan_path = directory / "large.raw"
    with scan_path.open("wb") as file:
        image = np.random.default_rng(0).integers(0, 2**16, UPLOAD_SHAPE[1:], np.uint16).tobytes()
        file.writelines(image for _ in range(UPLOAD_SHAPE[0]))
    # The segmentation worker is excluded: it starts on the scan at once, and its memory is not the upload's.
    processes = [
        server.process,
        *(child for child in server.process.children() if "validate" in child.cmdline()),
    ]
    samples_mb, stop_event = [measure_private_memory_mb(processes)], threading.Event()

    def sample_memory() -> None:
        while not stop_event.wait(0.02):
            samples_mb.append(measure_private_memory_mb(processes))

    threading.Thread(target=sample_memory).start()
    start_time = time.perf_counter()
    try:
        job_url = submit_scan(
            server.client, scan_path, shape="x".join(map(str, UPLOAD_SHAPE)), dtype="uint16"
        )
    finally:
        stop_event.set()
    seconds = time.perf_counter() - start_time
    added_mb = max(samples_mb) - samples_mb[0]
    print(f"2 GB upload: {seconds:.1f} s; adds {added_mb:.0f} MB to {samples_mb[0]:.0f} MB")
    server.client.post(f"{job_url}/cancel")


def main() -> None:
    """Run the benchmarks that the command line names."""
    names = ["upload", "profiles", "scans"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmarks", nargs="*", choices=names, help="default: all")
    parser.add_argument("--models", type=Path, default=Path("models"))
    parser.add_argument("--data", type=Path, default=Path("data"))
    args = parser.parse_args()
    profile_paths = sorted((args.data / "tape").glob("*/*.csv"))
    profiles = [profile for path in profile_paths for profile in tape.read_profiles(path).lines]
    with run_plyscope_server(args.models) as server, tempfile.TemporaryDirectory() as directory:
        for name in args.benchmarks or names:
            match name:
                case "upload":
                    _benchmark_upload(server, Path(directory))
                case "profiles":
                    _benchmark_profiles(server, profiles)
                case "scans":
                    _benchmark_scans(server, profiles, args.models, Path(directory))


if __name__ == "__main__":
    main()
