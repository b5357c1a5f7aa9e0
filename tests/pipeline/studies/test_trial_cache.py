"""Which results a study reuses, and which directories it accepts."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from plyscope import ct
from plyscope.ct.study.selection import find_eligible_bundles
from plyscope.pipeline.studies import trial_cache

# Release 0.1.0 wrote `study`, with `plyscope ct study dataset -o study` and these flags. Its report and CSV
# files are omitted.
RELEASED_STUDY = Path(__file__).with_name("released_study")
RELEASED_STUDY_FLAGS = ["--arch=unet", "--set-size=4", "--width=0.03125", "--epochs=40"]

pytestmark = pytest.mark.slow


def test_only_affected_results_are_recomputed(rerun_study, finished_study, read_rows, monkeypatch):
    def count_cached_trials(**overrides):
        return rerun_study("--estimate", **overrides).json["finished"]

    assert count_cached_trials() == 8
    assert count_cached_trials(epochs=7) == 0
    assert count_cached_trials(seed=1) == 0
    assert count_cached_trials(factor="0.5,0.7") == 4

    Image.new("L", (32, 32), 1).save("data/ct/test/left/masks/p40.png")
    rejected_run = rerun_study()
    assert rejected_run.status == 2
    assert "--update" in rejected_run.err
    assert rerun_study("--update").json["trials_run"] == 0
    assert read_rows(Path("study/scores.csv")) != read_rows(finished_study / "scores.csv")

    with monkeypatch.context() as context:
        context.setattr(trial_cache, "compute_code_fingerprint", lambda module: "edited")
        assert count_cached_trials() == 0
    Image.new("L", (32, 32), 1).save("data/ct/control/masks/p30.png")
    assert count_cached_trials() == 0


def test_pruned_trial_is_retrained_when_it_becomes_best(rerun_study, finished_study, read_rows, read_losses):
    worst = [row for row in read_rows(finished_study / "leaderboard.csv") if row["set_size"] == "6"][-1]
    run = rerun_study("--update", set_size=6, learning_rate=worst["learning_rate"], factor=worst["factor"])
    assert run.json["trials_run"] == 1
    assert read_losses(Path("study")) == {worst["trial"]: worst["control_loss"]}
    assert [path.parent.name for path in Path("study").rglob("*.safetensors")] == ["unet-ts6"]


def test_damaged_records_are_recomputed(rerun_study, finished_study, read_rows, read_losses):
    for pattern in ("trials/unet-ts6-*.json", "trials/scores.*.json"):
        path = min(Path("study").glob(pattern))
        path.write_bytes(path.read_bytes()[:40] + b"\xff")
    assert rerun_study().json["trials_run"] == 1
    assert read_losses(Path("study")) == read_losses(finished_study)
    assert read_rows(Path("study/scores.csv")) == read_rows(finished_study / "scores.csv")


def test_directory_with_other_files_is_rejected_and_unchanged(rerun_study):
    run = rerun_study("--update", "-o", "data")
    assert run.status == 2
    assert trial_cache.MARKER_FILENAME in run.err
    assert list(Path("data").iterdir()) == [Path("data/ct")]


def test_released_study_opens_and_resumes_without_update(cli, project_root, in_process_executor):
    shutil.copytree(RELEASED_STUDY, project_root, dirs_exist_ok=True)
    released_result = json.loads(Path("study/result.json").read_bytes())
    (bundle,) = find_eligible_bundles(Path("study"), ["unet"])
    assert ct.load_model(bundle).manifest.hash == released_result["models"][0]["scores"]["bundle_hash"]

    run = cli("ct", "study", "dataset", "-o", "study", "--json", *RELEASED_STUDY_FLAGS)
    assert (run.status, run.json["trials_run"]) == (0, 1)  # the code fingerprint has changed
    assert collect_key_paths(run.json) >= collect_key_paths(released_result)
    assert ct.load_model(bundle).manifest.hash == run.json["models"][0]["scores"]["bundle_hash"]


def collect_key_paths(value):
    """Return the path of every key in a JSON value, without list indices."""
    if isinstance(value, list):
        return set().union(*map(collect_key_paths, value))
    if isinstance(value, dict):
        return {(key, *path) for key, child in value.items() for path in {(), *collect_key_paths(child)}}
    return set()
