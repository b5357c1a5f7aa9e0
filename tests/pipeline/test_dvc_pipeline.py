"""The whole pipeline under DVC, in a new project whose params.yaml shortens the training."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest
import yaml

from plyscope import ct, tape
from plyscope.pipeline.project.scaffold import init_project

pytestmark = [pytest.mark.slow, pytest.mark.integration]

TARGETS = ["ct-segment", "ct-select", "tape-register"]  # stages/test_tape_study.py covers tape-study


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("pipeline") / "a project"
    init_project(directory)
    params = yaml.safe_load((directory / "params.yaml").read_text())
    params["ct"]["train"]["steps"] = 100
    params["ct"]["scan"] = "data/ct/scans/coupon-fail.tif"
    params["ct"]["study"] = {
        "arch": ["unet"],
        "epochs": 1,
        "set_size": [5],
        "control_size": 2,
        "scan_slices": 1,
    }
    params["ct"]["runner"] = {"workers": 1}
    params["tape"]["steps"] = 30
    (directory / "params.yaml").write_text(yaml.safe_dump(params))
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    run_command(directory, "git", *identity, "commit", "-am", "Shorten the training")
    run_command(directory, "dvc", "repro", *TARGETS)
    return directory


def get_network_log_path(project):
    return project.parent / "network.log"


def build_environment(project):
    """Return variables under which Python blocks and logs each connection that is not to loopback."""
    # MLflow disables its telemetry if one of these is set, so the test would not detect it.
    excluded_names = ("CI", "GITHUB_ACTIONS", "PYTEST_CURRENT_TEST")
    return {name: value for name, value in os.environ.items() if name not in excluded_names} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(Path(__file__).parents[1] / "service/offline"),
        "NETWORK_LOG": str(get_network_log_path(project)),
    }


def run_command(project, *command):
    process = subprocess.run(
        command, cwd=project, env=build_environment(project), capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def wait_for_port(port, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail(f"port {port} did not open within {timeout_seconds} s")


def test_repro_exports_models_and_changes_only_lock_file(project):
    assert ct.load_model(project / "models/ct").manifest.version == "1"
    assert tape.load_model(project / "models/tape").manifest.version == "1"
    assert json.loads((project / "results/ct/scan/result.json").read_text())["shape"] == [48, 256, 320]
    assert run_command(project, "git", "status", "--porcelain").split() == ["??", "dvc.lock"]


def test_repro_connects_only_to_loopback(project):
    network_log = get_network_log_path(project).read_text()
    assert "started" in network_log and "outside" not in network_log


def test_parameter_change_invalidates_only_dependent_stage(project):
    assert "Running stage" not in run_command(project, "dvc", "repro", *TARGETS)
    assert "region1_mcc_void" in run_command(project, "dvc", "metrics", "show", "results/ct/metrics.json")
    params_path = project / "params.yaml"
    original_text = params_path.read_text()
    params_path.write_text(original_text.replace("rank: 5", "rank: 4"))
    try:
        status = run_command(
            project, "dvc", "status", "--json", *TARGETS, "ct-train", "ct-study", "tape-train"
        )
    finally:
        params_path.write_text(original_text)
    assert set(json.loads(status)) == {"tape-train"}


def test_ui_serves_runs_and_artifacts_of_moved_store(project, tmp_path):
    shutil.copytree(project / "mlflow", tmp_path / "mlflow")
    commit = run_command(project, "git", "rev-parse", "HEAD").strip()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "plyscope", "ui", "--port", str(port)]
    server = subprocess.Popen(command, cwd=tmp_path, env=build_environment(project), start_new_session=True)
    try:
        wait_for_port(port)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
            for kind in ("ct", "tape"):
                response = client.get(
                    "/api/2.0/mlflow/experiments/get-by-name", params={"experiment_name": kind}
                )
                search = {"experiment_ids": [response.json()["experiment"]["experiment_id"]]}
                (run,) = client.post("/api/2.0/mlflow/runs/search", json=search).json()["runs"]
                tags, params, metrics = (
                    {entry["key"]: entry["value"] for entry in run["data"][section]}
                    for section in ("tags", "params", "metrics")
                )
                assert tags["mlflow.source.git.commit"] == commit
                assert {"data_hash", "hardware.cores"} <= set(tags) and params["seed"] == "0"
                assert metrics["training_seconds"] > 0 and metrics["train_loss"] > 0
                query = {"run_uuid": run["info"]["run_id"], "path": "bundle/manifest.json"}
                assert client.get("/get-artifact", params=query).json()["kind"] == kind
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
    assert "outside" not in get_network_log_path(project).read_text()
