import select
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import psutil
import pytest


def test_full_queue_rejects_scans_and_cancelling_frees_slots(authenticated_server, samples):
    server, worker = authenticated_server, authenticated_server.wait_for_worker()
    worker.suspend()
    running_url, queued_url = server.submit_scan(samples.scan_path), server.submit_scan(samples.scan_path)
    server.wait_for_job(running_url, "running")
    for status in ("running", "queued"):
        assert server.get_metric(f'queue_jobs{{status="{status}"}}') == 1
    response = server.post_form("/v1/ct/jobs", samples.scan_path)
    server.assert_rejected(response, 429, "2 scans")
    assert response.headers["retry-after"] == "10"
    assert server.get(f"{running_url}/labels.tif").status_code == 409
    assert server.post_form("/v1/tape/predict", samples.profile_path).is_success

    assert server.post(f"{queued_url}/cancel").json()["status"] == "cancelled"
    next_url = server.submit_scan(samples.scan_path)
    assert server.post(f"{running_url}/cancel").json()["status"] == "cancelled"
    assert server.wait_for_job(next_url)["status"] == "done"
    assert not worker.is_running()
    for job_url in (running_url, queued_url):
        assert server.post(f"{job_url}/cancel").json()["status"] == "cancelled"
        assert not (server.jobs_directory / job_url.rpartition("/")[2]).exists()
    assert server.post(f"{next_url}/cancel").status_code == 409


def test_job_fails_after_three_crashes_and_next_job_runs(server, samples):
    server.wait_for_worker().suspend()
    crashing_url, next_url = server.submit_scan(samples.scan_path), server.submit_scan(samples.scan_path)
    for attempt in (1, 2, 3):
        server.wait_until(lambda attempt=attempt: server.get(crashing_url).json()["attempts"] == attempt)
        server.wait_for_worker().kill()
    job = server.wait_for_job(crashing_url)
    assert (job["status"], job["verdict"]) == ("failed", None)
    assert "3 times" in job["error"] and "killed" in job["error"] and "memory" in job["error"]
    assert server.wait_for_job(next_url)["status"] == "done"
    assert (server.jobs_directory / job["id"] / "input/coupon.tif").exists()


def test_invalid_voxels_fail_job_without_retry(server, samples, encode_array):
    volume = samples.volume.astype(np.float32)
    volume[4, 5, 6] = np.nan
    job_url = server.submit_scan(("a.npy", encode_array(np.save, volume)))
    job = server.wait_for_job(job_url)
    assert (job["status"], job["attempts"], job["verdict"]) == ("failed", 1, None)
    assert job["error"].startswith("a.npy: slice 4 ") and "NaN" in job["error"]
    assert server.get(f"{job_url}/result.json").status_code == 409


@pytest.mark.skipif(sys.platform != "linux", reason="observes the worker's stdin through /proc")
def test_killed_validation_worker_is_internal_error(server, samples):
    server.post_form("/v1/ct/jobs", ("a.tif", b""))  # waits until the worker is idle
    worker = server.wait_for_worker("validate")
    worker.suspend()
    server.wait_until(
        lambda: all(
            psutil.Process(thread.id).status() == psutil.STATUS_STOPPED for thread in worker.threads()
        )
    )
    with ThreadPoolExecutor(1) as pool:
        response = pool.submit(server.post_form, "/v1/ct/jobs", samples.scan_path)
        try:
            with Path(f"/proc/{worker.pid}/fd/0").open("rb") as stdin:
                assert select.select([stdin], [], [], 60)[0], "the task was not sent to the worker"
        finally:
            worker.kill()
    server.assert_rejected(response.result(), 500)
    assert "killed" in server.read_log_events("validation crashed")[-1]["cause"]


def test_jobs_survive_kill_and_shutdown_until_retention_expires(start_server, samples):
    model_flags = ["--ct-model", samples.models_directory / "ct"]
    server = start_server(*model_flags)
    assert server.get("/v1/models").json()["tape"] is None
    assert server.post_form("/v1/tape/predict", samples.profile_path).status_code == 409
    orphan = server.wait_for_worker()
    orphan.suspend()
    old_url, new_url = (server.submit_scan(samples.scan_path, part=part) for part in ("old", "new"))
    server.wait_for_job(old_url, "running")
    server.process.kill()
    server.process.wait()
    orphan.resume()
    server.wait_until(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)

    server = start_server(*model_flags, "--min-free-gb", "1e8")
    server.wait_for_worker().suspend()
    assert server.wait_for_job(old_url, "running")["attempts"] == 2
    server.assert_rejected(server.post_form("/v1/ct/jobs", samples.scan_path), 507, "disk space")
    workers = psutil.Process(server.process.pid).children()
    server.process.terminate()
    assert server.process.wait(20) == 0
    assert server.read_log_events("stopped") and not any(worker.is_running() for worker in workers)

    server = start_server(*model_flags, "--keep-scans")
    old_job, new_job = server.wait_for_job(old_url), server.wait_for_job(new_url)
    assert [(job["status"], job["attempts"]) for job in (old_job, new_job)] == [("done", 2), ("done", 1)]
    assert server.get(f"{old_url}/labels.tif").content == server.get(f"{new_url}/labels.tif").content
    server.close()

    with closing(sqlite3.connect(server.jobs_directory / "jobs.db")) as connection, connection:
        connection.execute("UPDATE jobs SET finished = ? WHERE part = 'old'", [time.time() - 31 * 86_400])
    server = start_server("--tape-model", samples.models_directory / "tape", "--retention-days", 30)
    server.wait_until(lambda: server.get(old_url).status_code == 404)
    assert not (server.jobs_directory / old_job["id"]).exists()
    assert server.get(f"{new_url}/result.json").json()["part"] == "new"
    assert (server.jobs_directory / new_job["id"] / "input/coupon.tif").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_job_waits_for_disk_space_without_losing_attempts(server, samples):
    server.inspect_scan(samples.scan_path)  # so that the worker has written its caches
    worker, crash_count = server.wait_for_worker(), server.get_metric("worker_crashes_total")
    limits = worker.rlimit(psutil.RLIMIT_FSIZE)
    worker.rlimit(psutil.RLIMIT_FSIZE, (samples.volume.size // 2, limits[1]))  # half of labels.tif
    try:
        job_url = server.submit_scan(samples.scan_path)
        job = server.wait_until(lambda: "disk space" in (job := server.get(job_url).json())["step"] and job)
        assert (job["status"], job["attempts"]) == ("queued", 0)
    finally:
        worker.rlimit(psutil.RLIMIT_FSIZE, limits)
    job = server.wait_for_job(job_url)
    assert (job["status"], job["attempts"]) == ("done", 1)
    assert server.get_metric("worker_crashes_total") == crash_count
