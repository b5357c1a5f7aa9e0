import multiprocessing
import os
import signal
from contextlib import closing

import pytest

from plyscope.core.execution.process_pool import ProcessPool, assign_worker_devices
from plyscope.core.execution.scheduler import run_tasks


@pytest.mark.slow
def test_task_of_a_killed_worker_is_retried(tmp_path):
    def double_number(directory, number):
        if number == 1 and not (directory / "killed").exists():
            (directory / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return 2 * number, os.environ["CUDA_VISIBLE_DEVICES"]

    other_children = set(multiprocessing.active_children())
    with closing(ProcessPool(tmp_path, ["5", "7"])) as pool:
        outcomes = dict(run_tasks(pool, double_number, range(4), lambda number: (number,)))
    assert {number: value for number, (value, _) in outcomes.items()} == {0: 0, 1: 2, 2: 4, 3: 6}
    assert (tmp_path / "killed").exists()
    assert outcomes[0][1] == "5"
    assert set(multiprocessing.active_children()) <= other_children


def test_assign_worker_devices_cycles_over_visible_gpus_within_the_memory(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    assert assign_worker_devices(2, 1, tasks_per_gpu=3) == ["2", "5"] * 3
    assert assign_worker_devices(0, 2**60) == [None]
    assert assign_worker_devices(0, 2**60, worker_count=3) == [None] * 3
