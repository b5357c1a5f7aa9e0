"""Send a running service one scan and one profile file, and fail unless both get a verdict.

python serving/smoke.py http://127.0.0.1:3000 SCAN PROFILE_FILE    (the key comes from PLYSCOPE_API_KEY)
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx


def _wait_until(condition: Callable[[], object], description: str, timeout_seconds: float = 180) -> None:
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if condition():
                return
        time.sleep(0.5)
    sys.exit(f"timed out after {timeout_seconds} s waiting for {description}")


def _upload_file(client: httpx.Client, route: str, path: str) -> dict:
    with Path(path).open("rb") as file:
        return client.post(route, files={"file": file}).raise_for_status().json()


def main(url: str, scan_path: str, profile_path: str) -> None:
    """Run the smoke test.

    Parameters
    ----------
    url
        The service's base URL.
    scan_path, profile_path
        The files to upload.
    """
    api_key = os.environ.get("PLYSCOPE_API_KEY")
    headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
    with httpx.Client(base_url=url, headers=headers, timeout=120) as client:
        _wait_until(lambda: client.get("/readyz").is_success, "the service")
        if api_key and httpx.get(f"{url}/v1/models").status_code != 401:
            sys.exit("the service accepts requests without its API key")
        specimen = _upload_file(client, "/v1/tape/predict", profile_path)["specimen"]
        print(f"tape: class {specimen['class']}, {specimen['verdict']}")
        job_url = f"/v1/ct/jobs/{_upload_file(client, '/v1/ct/jobs', scan_path)['id']}"
        _wait_until(lambda: client.get(job_url).json()["finished"], "the scan job")
        result = client.get(f"{job_url}/result.json").raise_for_status().json()
        print(f"ct: porosity {result['porosity']['percent']:.2f}%, {result['verdict']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
