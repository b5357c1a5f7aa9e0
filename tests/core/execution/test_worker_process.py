import os
import subprocess
import sys
import time
from contextlib import closing, suppress

import psutil

from plyscope.core.execution.worker_process import WorkerProcess

# It has no `if __name__ == "__main__"` guard, so the worker must not import it.
PARENT_SCRIPT = """
import os, time
from plyscope.core.execution.worker_process import WorkerProcess

worker = WorkerProcess({})
print(worker.submit(os.getpid).result(), flush=True)
worker.submit(time.sleep, 600).result()
"""


def test_busy_worker_exits_when_its_parent_is_killed(tmp_path):
    (tmp_path / "parent.py").write_text(PARENT_SCRIPT)
    with subprocess.Popen([sys.executable, tmp_path / "parent.py"], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    deadline = time.monotonic() + 30
    with suppress(psutil.NoSuchProcess):
        while worker.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)


def test_worker_imports_nothing_from_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "loky.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    with closing(WorkerProcess({"NAME": "value"})) as worker:
        assert worker.submit(os.getenv, "NAME").result() == "value"
