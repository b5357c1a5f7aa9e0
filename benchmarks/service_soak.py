"""Soak test with valid and invalid requests from 16 clients. Fails on any 5xx; prints memory every minute.

python benchmarks/service_soak.py [--minutes 10] [--pause 0.25]
"""

import argparse
import io
import json
import random
import socket
import sys
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import tifffile
from service_tools import CT_JOBS_ROUTE, PREDICT_ROUTE, measure_private_memory_mb, run_plyscope_server

from plyscope import tape
from plyscope.ct.synthetic.sample import generate_coupon

CLIENT_COUNT = 16
JSON_HEADERS = {"Content-Type": "application/json"}


def _build_request_weights(port: int, data_directory: Path) -> dict:
    """Return the sampling weight of each request, which is a function of a client and a random generator."""
    profile_path = next((data_directory / "tape").glob("*/*.csv"))
    table = profile_path.read_bytes()
    profiles = [profile.tolist() for profile in tape.read_profiles(profile_path).lines]
    small_body, large_body = (
        json.dumps({"heights_um": heights_um, "spacing_um": 3}).encode()
        for heights_um in (profiles[:1], profiles * 4)
    )
    tifffile.imwrite(buffer := io.BytesIO(), generate_coupon(0.02, 0.1, 3, (6, 160, 160))[0])
    scan = buffer.getvalue()

    def corrupt_bytes(content: bytes, rng: random.Random) -> bytes:
        offset = rng.randrange(min(len(content), rng.choice([300, len(content)])))
        return content[:offset] + rng.randbytes(4) + (content[offset + 4 :] if rng.random() < 0.5 else b"")

    def submit_and_cancel(client, rng):
        response = client.post(CT_JOBS_ROUTE, files={"file": ("a.tif", scan)})
        return client.post(f"{response.headers['location']}/cancel") if response.is_success else response

    def download_result(client, rng):
        jobs = client.get(CT_JOBS_ROUTE, params={"status": "done", "limit": 1}).json()
        return client.get(
            f"{CT_JOBS_ROUTE}/{jobs[0]['id']}/{rng.choice(jobs[0]['files'])}" if jobs else CT_JOBS_ROUTE
        )

    def interrupt_upload(client, rng):
        request_prefix = f"POST {CT_JOBS_ROUTE} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999\r\n"
        request_prefix += "Content-Type: multipart/form-data; boundary=x\r\n\r\n"
        request_prefix += '--x\r\nContent-Disposition: form-data; name="file"; filename="a.tif"\r\n\r\n'
        with socket.create_connection(("127.0.0.1", port)) as connection:
            connection.sendall(request_prefix.encode() + scan)
        return client.get("/readyz")

    return {
        lambda client, rng: client.post(PREDICT_ROUTE, content=small_body, headers=JSON_HEADERS): 500,
        lambda client, rng: client.post(PREDICT_ROUTE, content=large_body, headers=JSON_HEADERS): 10,
        lambda client, rng: client.post(PREDICT_ROUTE, files={"file": ("a.csv", table)}): 20,
        lambda client, rng: client.post("/v1/tape/jobs", files={"file": ("a.csv", table)}): 1,
        lambda client, rng: client.post(
            CT_JOBS_ROUTE, files={"file": ("a.tif", scan)}, data={"part": uuid.uuid4().hex}
        ): 1,
        lambda client, rng: client.get(rng.choice(["/", "/v1/jobs?limit=25", "/v1/models", "/metrics"])): 60,
        lambda client, rng: client.post(
            PREDICT_ROUTE, content=corrupt_bytes(small_body, rng), headers=JSON_HEADERS
        ): 150,
        lambda client, rng: client.post(
            PREDICT_ROUTE, files={"file": ("a.csv", corrupt_bytes(table, rng))}
        ): 15,
        lambda client, rng: client.post(
            CT_JOBS_ROUTE, files={"file": ("a.tif", corrupt_bytes(scan, rng))}
        ): 2,
        lambda client, rng: client.post(CT_JOBS_ROUTE, files={"file": ("a.tif", rng.randbytes(5000))}): 30,
        lambda client, rng: client.post(CT_JOBS_ROUTE, json={"file": "a.tif"}): 30,
        lambda client, rng: client.get(f"{rng.choice(['', CT_JOBS_ROUTE])}/{uuid.uuid4().hex}"): 120,
        lambda client, rng: client.get("/v1/jobs", headers={"Origin": "https://other.test"}): 30,
        submit_and_cancel: 0.2,
        download_result: 15,
        interrupt_upload: 15,
    }


def main() -> None:
    """Run the soak test."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--pause", type=float, default=0.25, help="mean seconds between a client's requests")
    parser.add_argument("--models", type=Path, default=Path("models"))
    parser.add_argument("--data", type=Path, default=Path("data"))
    args = parser.parse_args()
    with run_plyscope_server(args.models) as server, ThreadPoolExecutor(CLIENT_COUNT) as pool:
        request_weights = _build_request_weights(server.port, args.data)
        end_time = time.monotonic() + 60 * args.minutes

        def run_client(seed: int) -> Counter:
            rng, status_counts = random.Random(seed), Counter()
            with httpx.Client(base_url=server.client.base_url, timeout=120, trust_env=False) as client:
                while time.monotonic() < end_time:
                    [send_request] = rng.choices(list(request_weights), request_weights.values())
                    status_counts[send_request(client, rng).status_code] += 1
                    time.sleep(rng.uniform(0, 2 * args.pause))
            return status_counts

        futures = [pool.submit(run_client, seed) for seed in range(CLIENT_COUNT)]
        for minute in range(1, args.minutes + 1):
            time.sleep(max(end_time - 60 * (args.minutes - minute) - time.monotonic(), 0))
            service_mb = measure_private_memory_mb([server.process])
            workers_mb = measure_private_memory_mb(server.process.children())
            print(
                f"minute {minute}: service {service_mb:.0f} MB, {server.process.num_fds()} open files; "
                f"workers {workers_mb:.0f} MB",
                flush=True,
            )
        status_counts = sum((future.result() for future in futures), Counter())
        print(f"{status_counts.total():,} requests: {dict(sorted(status_counts.items()))}")
        jobs = server.client.get(CT_JOBS_ROUTE, params={"limit": 1000}).json()
        print("scans:", dict(Counter(job["status"] for job in jobs)))
        error_lines = [line for line in server.log_path.read_text().splitlines() if '"ERROR"' in line]
    if max(status_counts) >= 500 or error_lines:
        sys.exit("\n".join(["failed", *error_lines[:10]]))


if __name__ == "__main__":
    main()
