import csv
import shutil
import time
from concurrent.futures import Future

import pytest
import torch

from plyscope.cli.main import main
from plyscope.core.execution.code_fingerprint import compute_code_fingerprint
from plyscope.core.execution.scheduler import Task
from plyscope.pipeline.studies import ct_runner


class InProcessExecutor:
    """An executor that starts no process. The trials named in `out_of_memory_trials` fail to allocate."""

    out_of_memory_trials = ()

    def __init__(self, shared_data, devices):
        self.shared_data = shared_data

    def count_slots(self):
        return 1

    def submit(self, task):
        future, thread_count = Future(), torch.get_num_threads()
        if getattr(task.arguments[0], "name", None) in self.out_of_memory_trials:
            task = Task(lambda shared_data: torch.empty(2**50), (), compute_code_fingerprint(__name__))
        future.set_result(task(self.shared_data))
        torch.set_num_threads(thread_count)
        torch.set_flush_denormal(False)
        return future

    def collect(self, future):
        return future.result()

    def close(self):
        pass


@pytest.fixture
def in_process_executor(monkeypatch):
    """Replace the study's process pool with `InProcessExecutor`, and return that class."""
    monkeypatch.setattr(ct_runner, "ProcessPool", InProcessExecutor)
    return InProcessExecutor


@pytest.fixture(scope="session")
def study_settings():
    """The settings of a study with two groups of four trials."""
    return {
        "arch": "unet",
        "set_size": "6,12",
        "learning_rate": "0.02,0.01",
        "factor": "0.5,0.9",
        "width": 0.0625,
        "epochs": 6,
    }


@pytest.fixture(scope="session")
def build_flags(study_settings):
    """Return a function that formats `study_settings`, with overrides, as command-line flags."""
    return lambda **overrides: [
        f"--{key.replace('_', '-')}={value}" for key, value in (study_settings | overrides).items()
    ]


@pytest.fixture(scope="session")
def finished_study(tiny_ct_dataset, build_flags, tmp_path_factory):
    """The directory of the study with `study_settings`, whose trials ran sequentially."""
    directory = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(directory)
        monkeypatch.setattr(ct_runner, "ProcessPool", InProcessExecutor)
        assert main(["ct", "study", str(tiny_ct_dataset), "-o", "study", *build_flags()]) == 0
    return directory / "study"


@pytest.fixture
def rerun_study(cli, finished_study, tiny_ct_dataset, build_flags, project_root, in_process_executor):
    """Return a function that runs `ct study` on copies of `finished_study` and its dataset."""
    shutil.copytree(finished_study, "study")
    shutil.copytree(tiny_ct_dataset, "data/ct")
    return lambda *flags, **overrides: cli(
        "ct", "study", "-o", "study", "--json", *build_flags(**overrides), *flags
    )


@pytest.fixture(scope="session")
def read_rows():
    """Return a function that reads a CSV file as a list of dicts."""
    return lambda path: list(csv.DictReader(path.read_text(encoding="utf-8").splitlines(keepends=True)))


@pytest.fixture(scope="session")
def read_losses(read_rows):
    """Return a function that reads the control loss of each trial from a study's directory."""
    return lambda directory: {
        row["trial"]: row["control_loss"] for row in read_rows(directory / "leaderboard.csv")
    }


@pytest.fixture(scope="session")
def wait_until():
    """Return a function that polls a condition, and fails if a process exits first or on timeout."""

    def poll_condition(condition, process, timeout_seconds=180):
        deadline = time.monotonic() + timeout_seconds
        while not condition():
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return poll_condition
