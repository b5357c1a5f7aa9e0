import io
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import pytest

import plyscope
from plyscope import ct, tape
from plyscope.ct.synthetic.sample import generate_coupon, write_synthetic_scan
from plyscope.tape.config import TrainConfig
from plyscope.tape.synthetic import sample as tape_sample

API_KEY = "api-key-of-the-test-server"
# Libraries disable their telemetry when these are set, which would make the network test vacuous.
_TEST_ENVIRONMENT_VARIABLES = ("CI", "GITHUB_ACTIONS", "PYTEST_CURRENT_TEST")


def pytest_itemcollected(item):
    """Mark the tests below this directory by the fixtures that they use."""
    uses_server = not {"_shared_servers", "start_server"}.isdisjoint(item.fixturenames)
    if uses_server:
        item.add_marker(pytest.mark.integration)
    if uses_server or "samples" in item.fixturenames:
        item.add_marker(pytest.mark.slow)


def wait_until(condition, timeout_seconds=60):
    """Poll `condition`, and return its first truthy value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s"
        time.sleep(0.02)
    return value


class Server:
    """A `plyscope serve` subprocess that runs in `directory`, and whose network use is logged."""

    wait_until = staticmethod(wait_until)

    def __init__(self, directory, *flags, api_key=None):
        self.directory, self.api_key = directory, api_key
        self.jobs_directory = directory / "jobs"
        self.scratch_directory = self.jobs_directory / ".plyscope-scratch"
        self.log_path = directory / f"log-{time.monotonic_ns()}"
        self.network_log_path = directory / "network.log"
        environment = {
            name: value
            for name, value in os.environ.items()
            if name not in _TEST_ENVIRONMENT_VARIABLES and not name.startswith("PLYSCOPE_")
        }
        environment |= {
            "PYTHONPATH": os.pathsep.join(
                [str(Path(__file__).with_name("offline")), str(Path(plyscope.__file__).parents[1])]
            ),
            "NETWORK_LOG": str(self.network_log_path),
            "PLYSCOPE_API_KEY": api_key or "",
        }
        command = [sys.executable, "-m", "plyscope", "serve", "--port", "0", *map(str, flags)]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(command, cwd=directory, env=environment, stderr=log)
        self.client = httpx.Client(trust_env=False)
        self.get, self.post = self.client.get, self.client.post

    def connect(self):
        def read_listening_events():
            assert self.process.poll() is None, self.log_path.read_text()
            return self.read_log_events("listening")

        self.url = wait_until(read_listening_events)[0]["url"]
        self.client.base_url, self.client.timeout = self.url, 60
        self.client.headers = {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}
        self.get("/readyz").raise_for_status()
        return self

    def read_log_events(self, name):
        complete_lines = self.log_path.read_text().split("\n")[:-1]
        return [event for event in map(json.loads, complete_lines) if event["event"] == name]

    def post_form(self, route, *files, **fields):
        """Each file is a path, or a pair of name and content."""
        parts = [
            ("file", (file.name, file.read_bytes()) if isinstance(file, Path) else file) for file in files
        ]
        return self.post(route, files=parts, data=fields)

    def submit_scan(self, *files, **fields):
        """Return the URL of the new job."""
        response = self.post_form("/v1/ct/jobs", *files, **fields)
        assert response.status_code == 202, response.text
        return response.headers["location"]

    def wait_for_job(self, job_url, *statuses):
        """Return the job once it has one of `statuses`; by default, once it has finished."""
        statuses = statuses or ("done", "failed", "cancelled")
        return wait_until(lambda: (job := self.get(job_url).json())["status"] in statuses and job)

    def inspect_scan(self, *files, **fields):
        """Run a job, and return its result.json."""
        job_url = self.submit_scan(*files, **fields)
        assert (job := self.wait_for_job(job_url))["status"] == "done", job
        return self.get(f"{job_url}/result.json").json()

    def get_metric(self, series):
        lines = self.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"plyscope_{series} "))

    def wait_for_worker(self, role="segment"):
        """Return a worker process. Suspending the segmentation worker simulates a long scan."""

        def find_worker():
            for child in psutil.Process(self.process.pid).children():
                with suppress(psutil.Error):
                    if child.cmdline()[-1:] == [role]:
                        return child
            return None

        return wait_until(find_worker)

    def assert_rejected(self, response, status_code, *expected_terms):
        """The error must contain `expected_terms` and no server path, and no staged upload may remain."""
        assert response.status_code == status_code, response.text
        for term in expected_terms:
            assert term in response.json()["error"]
        assert str(self.directory) not in response.text
        assert not list(self.scratch_directory.glob("tmp*"))

    def close(self):
        self.client.close()
        if self.process.poll() is None:
            for process in [*psutil.Process(self.process.pid).children(), self.process]:
                with suppress(psutil.Error):
                    process.kill()
        self.process.wait()


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """Briefly trained models, a small scan and a profile file."""
    directory = tmp_path_factory.mktemp("samples")
    for index, split in enumerate(["train", "train", "control"]):
        scan, labels = generate_coupon(0.08, 0.18, index, (2, 128, 128), air_margin_px=0)
        write_synthetic_scan(directory / "ct" / split / "images" / f"{index}.tif", scan[0])
        write_synthetic_scan(directory / "ct" / split / "masks" / f"{index}.tif", labels[0])
    ct.train(directory / "ct", directory / "models/ct", ct.TrainConfig(steps=80, crop=32, width=0.5))
    volume = generate_coupon(0.08, 0.18, 9, (6, 128, 128), air_margin_px=0)[0]
    write_synthetic_scan(directory / "coupon.tif", volume)

    tape_sample.write_sample(directory / "tape")
    for unused_class_directory in sorted((directory / "tape").glob("tape-*"))[3:]:
        shutil.rmtree(unused_class_directory)
    tape.train(directory / "tape", directory / "models/tape", TrainConfig(steps=50))
    profile_path = directory / "tape/tape-02/specimen-1.csv"
    return SimpleNamespace(
        models_directory=directory / "models",
        scan_path=directory / "coupon.tif",
        volume=volume,
        profile_path=profile_path,
        heights_um=np.array(tape.read_profiles(profile_path).lines).tolist(),
    )


@pytest.fixture(scope="session")
def _shared_servers(samples, tmp_path_factory):
    """Both servers start concurrently, since start-up dominates their cost."""
    with ExitStack() as cleanup:
        limits = ["--max-queue", 2, "--max-upload-gb", 0.002, "--max-gigavoxels", 0.001]
        defaults = ["--default", "max_porosity=60", "--default", "max_travel=500um"]
        servers = []
        for flags, api_key in (([], None), ([*limits, *defaults], API_KEY)):
            directory = tmp_path_factory.mktemp("service")
            shutil.copytree(samples.models_directory, directory / "models")
            servers.append(Server(directory, *flags, api_key=api_key))
            cleanup.callback(servers[-1].close)
        yield [server.connect() for server in servers]


@pytest.fixture(scope="session")
def server(_shared_servers):
    """A server with the default settings."""
    return _shared_servers[0]


@pytest.fixture(scope="session")
def authenticated_server(_shared_servers):
    """A server with an API key, low limits and custom defaults."""
    return _shared_servers[1]


@pytest.fixture
def start_server(tmp_path):
    """Start a server for this test only. All servers of one test share ``tmp_path / "jobs"``."""
    with ExitStack() as cleanup:

        def start_with_flags(*flags):
            server = Server(tmp_path, *flags)
            cleanup.callback(server.close)
            return server.connect()

        yield start_with_flags


@pytest.fixture(scope="session")
def create_zip():
    """Build the bytes of a zip file from a dict of contents by member name."""

    def create_zip_bytes(members, compression=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content, compression)
        return buffer.getvalue()

    return create_zip_bytes


@pytest.fixture(scope="session")
def encode_array():
    """Return the bytes that a writer such as `np.save` or `tifffile.imwrite` produces."""

    def write_to_bytes(write, array, **options):
        write(buffer := io.BytesIO(), array, **options)
        return buffer.getvalue()

    return write_to_bytes
