import json
from pathlib import Path

import pytest

from plyscope.pipeline.stages.tape_study import run_tracked_study
from plyscope.pipeline.tracking.client import create_client
from plyscope.tape.config import StudyConfig
from plyscope.tape.datasets.loading import load_dataset
from plyscope.tape.study.trials import run_trials

pytestmark = [pytest.mark.slow, pytest.mark.integration]

RESULTS = Path("results/tape")


def test_study_logs_each_model_and_caches_its_trials(tape_dataset):
    run_tracked_study(StudyConfig(steps=2, workers=2))

    client = create_client()
    experiment_id = client.get_experiment_by_name("tape-study").experiment_id
    runs = {run.info.run_name: run for run in client.search_runs([experiment_id])}
    assert len(runs) == 1 + 16 + 4  # the parent, the networks and the baselines
    metrics = json.loads((RESULTS / "study-metrics.json").read_text())
    for key in ("specimen.delta_dic_mean", "random.accuracy"):
        assert runs["rrae k=5"].data.metrics[key] == pytest.approx(metrics[f"rrae.{key}"], abs=1e-5)
    assert (RESULTS / "study/report.html").read_text(encoding="utf-8").count("<img") == 7

    cache_directory = RESULTS / "trials"
    modification_times = {path: path.stat().st_mtime_ns for path in cache_directory.iterdir()}
    deleted_path, _ = modification_times.popitem()
    deleted_path.unlink()
    config = StudyConfig(steps=2)
    assert len(run_trials(load_dataset(tape_dataset, config), config, cache_directory)) == 32
    assert modification_times == {path: path.stat().st_mtime_ns for path in modification_times}
    assert len(list(cache_directory.iterdir())) == 32
