"""The stages `ct-study` and `ct-select` under DVC, with worker processes and MLflow tracking."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import psutil
import pytest
import yaml
from mlflow.entities import ViewType

from plyscope.core.ml.bundle import read_manifest
from plyscope.pipeline.tracking.client import create_client

REPOSITORY_ROOT = Path(__file__).parents[3]
STUDY_DIRECTORY = Path("results/ct/study")

pytestmark = [pytest.mark.slow, pytest.mark.integration]


@pytest.fixture
def study_project(project_root, finished_study, tiny_ct_dataset, study_settings, monkeypatch):
    """A DVC project with only the two stages, and with their inputs in place."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(project_root / ".site"))
    shutil.copytree(tiny_ct_dataset, "data/ct")
    shutil.copytree(finished_study / "models/unet-ts6", "results/ct/model")
    all_stages = yaml.safe_load((REPOSITORY_ROOT / "dvc.yaml").read_bytes())["stages"]
    stages = {name: all_stages[name] for name in ("ct-study", "ct-select")}
    for stage in stages.values():
        stage["deps"] = [path for path in stage["deps"] if not path.startswith("src/")]
    params = yaml.safe_load((REPOSITORY_ROOT / "params.yaml").read_bytes())
    params["ct"] |= {"study": study_settings, "runner": {"workers": 2}, "select": {"tie": 0}}
    Path("dvc.yaml").write_text(yaml.safe_dump({"stages": stages}))
    Path("params.yaml").write_text(yaml.safe_dump(params))
    Path(".dvc").mkdir()
    dvc_config = (REPOSITORY_ROOT / ".dvc/config").read_text()
    Path(".dvc/config").write_text(dvc_config.replace("[core]", "[core]\nno_scm = true"))


def count_finished_trials():
    return len(list(STUDY_DIRECTORY.glob("trials/unet*.json")))


def assert_mlflow_runs_are_complete_and_unique():
    client = create_client()
    experiment_ids = [
        client.get_experiment_by_name(name).experiment_id for name in ("ct-study", "ct-study-trials")
    ]
    runs = {run.info.run_id: run for run in client.search_runs(experiment_ids, "", ViewType.ALL)}
    child_runs = [run for run in runs.values() if "mlflow.parentRunId" in run.data.tags]
    assert Counter(
        (runs[run.data.tags["mlflow.parentRunId"]].data.tags["level"], run.data.tags["level"])
        for run in child_runs
    ) == {("study", "winner"): 2, ("group", "trial"): 8}
    assert [run.info.status for run in runs.values()] == ["FINISHED"] * 13
    assert {len(client.get_metric_history(run.info.run_id, "control_loss")) for run in child_runs} == {6}


def test_dvc_repro_resumes_after_sigkill(study_project, finished_study, read_losses, wait_until):
    with subprocess.Popen(["dvc", "repro"]) as dvc_process:
        wait_until(lambda: count_finished_trials() >= 3, dvc_process)
        descendants = psutil.Process(dvc_process.pid).children(recursive=True)
        dvc_process.kill()
        next(process for process in reversed(descendants) if "stage" in process.cmdline()).kill()
    finished_count = count_finished_trials()
    assert finished_count < 8
    orphans = psutil.wait_procs(descendants, timeout=0.5)[1]
    subprocess.run(["dvc", "repro"], check=True)
    assert all(not process.is_running() or process.status() == psutil.STATUS_ZOMBIE for process in orphans)

    assert json.loads((STUDY_DIRECTORY / "result.json").read_bytes())["trials_run"] == 8 - finished_count
    assert read_losses(STUDY_DIRECTORY) == read_losses(finished_study)
    assert_mlflow_runs_are_complete_and_unique()

    candidates = json.loads(Path("results/ct/champion.json").read_bytes())["candidates"]
    best_candidate = max(candidates, key=lambda candidate: candidate["control_mcc"])
    assert len(candidates) > 1
    assert read_manifest(Path("models/ct"))["hash"] == read_manifest(Path(best_candidate["folder"]))["hash"]
