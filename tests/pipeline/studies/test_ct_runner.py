"""Whole studies: their outputs and their handling of failed trials."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from plyscope import ct

pytestmark = pytest.mark.slow


@pytest.fixture
def study_result(finished_study):
    return json.loads((finished_study / "result.json").read_bytes())


def test_only_best_trial_of_each_group_is_kept(finished_study, study_result, read_rows):
    leaderboard = read_rows(finished_study / "leaderboard.csv")
    assert len(leaderboard) == 8
    bundle_names = sorted(path.parent.name for path in finished_study.rglob("*.safetensors"))
    assert bundle_names == ["unet-ts12", "unet-ts6"]
    for model in study_result["models"]:
        group = [row for row in leaderboard if row["set_size"] == str(model["set_size"])]
        best_row = min(group, key=lambda row: float(row["control_loss"]))
        assert best_row["trial"] == model["trial"]
        assert [row["trial"] for row in group if row["winner"] == "True"] == [model["trial"]]


def test_scores_match_evaluate_and_segment(finished_study, study_result, tiny_ct_dataset, tmp_path):
    for model in study_result["models"]:
        evaluation = ct.evaluate(tiny_ct_dataset / "test", finished_study / model["folder"])
        study_mcc = model["scores"]["regions"]["left"]["dry"]["mcc"]
        assert study_mcc == pytest.approx(evaluation.regions["left"]["dry"].mcc)
    scan_path = tiny_ct_dataset / "scans/validation.tif"
    scan_result = ct.segment(scan_path, finished_study / model["folder"], tmp_path / "scan")
    assert model["scores"]["scan"]["phases"]["void"] == pytest.approx(
        scan_result.phases["void"].model_dump(include={"fraction_percent", "count", "mean_volume"})
    )


def test_ground_truth_statistics_match_scipy(study_result, tiny_ct_dataset):
    voids = tifffile.imread(tiny_ct_dataset / "labels/validation.tif") == 1
    count = ndimage.label(voids, np.ones((3, 3, 3)))[1]
    assert study_result["scan_truth"]["phases"]["void"] == pytest.approx(
        {"fraction_percent": 100 * voids.mean(), "count": count, "mean_volume": voids.sum() * 8.24**3 / count}
    )


def test_outputs_contain_all_tables_and_figures(finished_study, read_rows):
    html = (finished_study / "report.html").read_text(encoding="utf-8")
    assert all(f"Figure {number}." in html for number in range(2, 9))
    assert all(f"Table {number}." in html for number in (2, 3, 4, 6))
    assert 'id="no-test-set"' not in html
    assert {row["tuned_on"] for row in read_rows(finished_study / "scores.csv")} == {
        "control",
        "regions",
        "train",
    }


def test_out_of_memory_trial_is_reported_and_retried_in_next_run(
    rerun_study, in_process_executor, read_rows, monkeypatch
):
    settings = {"arch": "unet,unet-compact", "set_size": 6, "compact_steps": 2}
    monkeypatch.setattr(in_process_executor, "out_of_memory_trials", ["unet-compact-ts6"])
    models = rerun_study("--update", **settings).json["models"]
    assert [bool(model["scores"]) for model in models] == [True, False]
    assert "allocate" in read_rows(Path("study/leaderboard.csv"))[-1]["failure"]
    monkeypatch.setattr(in_process_executor, "out_of_memory_trials", [])
    result = rerun_study(**settings).json
    assert (result["trials_run"], result["models"][1]["folder"]) == (1, "models/unet-compact-ts6")


def test_failure_of_all_trials_is_internal_error(rerun_study, in_process_executor, monkeypatch):
    monkeypatch.setattr(in_process_executor, "out_of_memory_trials", ["unet-compact-ts6"])
    run = rerun_study("--update", arch="unet-compact", set_size=6, compact_steps=2)
    assert run.status == 3
    assert "allocate" in run.err


def test_halving_runs_without_test_regions_or_scan(rerun_study):
    for name in ("test", "scans"):
        shutil.rmtree(f"data/ct/{name}")
    settings = {"search": "halving", "set_size": 6, "epochs": 10}
    result = rerun_study("--update", **settings).json
    assert sorted(trial["ended"] for trial in result["trials"]) == ["halved"] * 2 + ["last epoch"] * 2
    assert rerun_study("--estimate", **settings).json["finished"] == 4 + 2
    assert 'id="no-test-set"' in Path("study/report.html").read_text(encoding="utf-8")
