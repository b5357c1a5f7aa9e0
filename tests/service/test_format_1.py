"""A server opens the jobs directory that the release with format version 1 wrote."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import plyscope
from plyscope.core.schema import FORMAT_1_PLYSCOPE_VERSION

GOLDEN_DIRECTORY = Path(__file__).parents[1] / "compatibility/format_1"


@pytest.fixture
def stored_jobs(tmp_path):
    """Copy the golden jobs directory for `start_server`, and return its raw records by part."""
    shutil.copytree(GOLDEN_DIRECTORY / "jobs", tmp_path / "jobs")
    with closing(sqlite3.connect(tmp_path / "jobs/jobs.db")) as connection:
        return {
            part: json.loads(record) for part, record in connection.execute("SELECT part, record FROM jobs")
        }


def get_job_url(job):
    return f"/v1/{job['kind']}/jobs/{job['id']}"


def get_migrated_fields(reasons):
    return {
        "format_version": 2,
        "plyscope_version": FORMAT_1_PLYSCOPE_VERSION,
        "reason_codes": ["unspecified"] * len(reasons),
    }


def test_finished_jobs_and_result_written_before_shutdown_are_served_unchanged(start_server, stored_jobs):
    server = start_server("--models-dir", GOLDEN_DIRECTORY / "models")
    for part in ("tape-done", "ct-done", "ct-cancelled"):
        stored_job = stored_jobs[part]
        assert server.get(get_job_url(stored_job)).json() == stored_job | get_migrated_fields(
            stored_job["reasons"]
        )

    resumed_job = server.wait_for_job(get_job_url(stored_jobs["ct-queued"]))
    stored_result = json.loads(
        (GOLDEN_DIRECTORY / "jobs" / resumed_job["id"] / "result/result.json").read_bytes()
    )
    assert (resumed_job["status"], resumed_job["attempts"]) == ("done", stored_jobs["ct-queued"]["attempts"])
    assert resumed_job.items() >= get_migrated_fields(stored_result["reasons"]).items()
    for key in ("verdict", "reasons", "unfamiliar", "model"):
        assert resumed_job[key] == stored_result[key]
    assert resumed_job["porosity"].items() <= stored_result["porosity"].items()

    jobs = server.get("/v1/jobs").json()
    assert {job["part"]: len(job["files"]) for job in jobs} == dict.fromkeys(stored_jobs, 4) | {
        "ct-cancelled": 0
    }
    for job in jobs:
        for filename in job["files"]:
            expected_content = (GOLDEN_DIRECTORY / "jobs" / job["id"] / "result" / filename).read_bytes()
            assert server.get(f"{get_job_url(job)}/{filename}").content == expected_content


@pytest.mark.parametrize("result_state", ["missing", "unreadable"])
def test_unfinished_job_without_usable_result_runs_again(start_server, stored_jobs, tmp_path, result_state):
    stored_job = stored_jobs["ct-queued"]
    result_directory = tmp_path / "jobs" / stored_job["id"] / "result"
    if result_state == "missing":
        shutil.rmtree(result_directory)
    else:
        (result_directory / "result.json").write_text("{")
    server = start_server("--ct-model", GOLDEN_DIRECTORY / "models/ct")
    job = server.wait_for_job(get_job_url(stored_job))
    assert (job["status"], job["error"], job["attempts"]) == ("done", None, stored_job["attempts"] + 1)
    assert (job["verdict"], job["plyscope_version"]) == (
        stored_jobs["ct-done"]["verdict"],
        plyscope.__version__,
    )
    assert job["reason_codes"] and "unspecified" not in job["reason_codes"]
