import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

ray = pytest.importorskip("ray")

# The modules of Ray that refer to cloud metadata services. None queries them under start_ray_cluster.py.
KNOWN_METADATA_CLIENTS = {
    "_common/usage/usage_lib.py",  # defines the queries
    "dashboard/modules/usage_stats/usage_stats_head.py",  # runs in the API server
    "autoscaler/_private/_azure/node_provider.py",  # runs in the autoscaler's monitor
    "_private/accelerators/tpu.py",  # runs on a node that has TPUs
    "_private/test_utils.py",  # stops EC2 instances in Ray's release tests
    "experimental/sandbox/config.py",  # lists the addresses to block
}
METADATA_QUERY_PATTERN = re.compile(
    rb"get_cloud_from_metadata_requests|get_cluster_config_to_report|metadata\.google\.internal"
    rb"|169\.254\.169\.254"
)

pytestmark = pytest.mark.integration


def can_disable_metadata_queries():
    """Check that the installed Ray has no cloud metadata query that start_ray_cluster.py leaves enabled."""
    from ray._private.node import Node

    root = Path(ray.__file__).parent
    clients = {
        path.relative_to(root).as_posix()
        for path in root.rglob("*.py")
        if METADATA_QUERY_PATTERN.search(path.read_bytes())
    }
    return hasattr(Node, "start_api_server") and clients <= KNOWN_METADATA_CLIENTS


def is_running_task(process):
    with suppress(psutil.Error):
        return "ray::_run_task" in " ".join(process.cmdline())
    return False


@pytest.fixture
def ray_cluster():
    """Two nodes on loopback. Yields their address, the second node's raylet, and the clients' environment."""
    if not can_disable_metadata_queries():
        pytest.skip(f"the cloud metadata queries of Ray {ray.__version__} cannot be disabled")
    # A Unix socket's path has a length limit, which `tmp_path` may exceed.
    with tempfile.TemporaryDirectory(prefix="ray") as ray_directory:
        environment = os.environ | {
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system: use loopback, and probe for no address
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.urandom(16).hex(),
            "RAY_TMPDIR": ray_directory,
        }
        with subprocess.Popen(
            [sys.executable, Path(__file__).with_name("start_ray_cluster.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            cwd=ray_directory,
            text=True,
        ) as cluster_process:
            address, raylet_pid = cluster_process.stdout.readline().split()
            yield address, psutil.Process(int(raylet_pid)), environment


def test_unreachable_cluster_is_rejected_immediately(cli, tiny_ct_dataset, build_flags, project_root):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening_socket.getsockname()[1]}"
        run = cli("ct", "study", tiny_ct_dataset, "--estimate", *build_flags(ray=address))
    assert run.status == 2
    assert address in run.err


@pytest.mark.slow
def test_study_needs_no_shared_file_system_and_tolerates_node_failure(
    finished_study, ray_cluster, tiny_ct_dataset, build_flags, read_rows, read_losses, wait_until, tmp_path
):
    address, raylet, environment = ray_cluster
    shutil.copytree(tiny_ct_dataset, tmp_path / "ct")
    command = [
        sys.executable,
        "-m",
        "plyscope",
        "ct",
        "study",
        "ct",
        "-o",
        "study",
        *build_flags(ray=address),
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment, cwd=tmp_path, text=True) as study:
        try:
            wait_until(lambda: any(tmp_path.glob("study/trials/*.json")), study)
            shutil.rmtree(tmp_path / "ct")
            node_processes = [*raylet.children(recursive=True), raylet]
            wait_until(lambda: any(map(is_running_task, node_processes)), study)
            for process in node_processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            stderr = study.communicate(timeout=180)[1]
        finally:
            study.kill()
    assert study.returncode == 0, stderr
    assert "attempt 1 of" in stderr
    assert read_losses(tmp_path / "study") == read_losses(finished_study)
    assert read_rows(tmp_path / "study/scores.csv") == read_rows(finished_study / "scores.csv")
    models = json.loads((tmp_path / "study/result.json").read_bytes())["models"]
    assert all(model["scores"]["scan"] for model in models)
