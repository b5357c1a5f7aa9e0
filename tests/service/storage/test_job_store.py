from contextlib import closing

import pytest

from plyscope.core.errors import InputError
from plyscope.service.storage.job import Job
from plyscope.service.storage.job_store import JobRecordError, JobStore


def add_job(store, **fields):
    job = Job(kind="ct", name="a.tif", source="a.tif", settings={}, **fields)
    (staging_directory := store.scratch_directory / "upload").mkdir()
    store.add_job(job, staging_directory)
    return job


def test_job_round_trip_keeps_stored_keys(tmp_path):
    with closing(JobStore(tmp_path, min_free_bytes=0)) as store:
        job = add_job(
            store, out_of_distribution=True, reasons=["No limit applies."], reason_codes=["no_limit"]
        )
        assert store.get_job(job.id) == job
    assert job.model_dump()["unfamiliar"] is True


def test_newer_job_format_is_server_error_and_prevents_start(tmp_path):
    with closing(JobStore(tmp_path, min_free_bytes=0)) as store:
        job = add_job(store, format_version=3)
        with pytest.raises(JobRecordError, match=job.id):
            store.get_job(job.id)
    for _ in range(2):  # a failed start releases the lock
        with pytest.raises(InputError, match="format_version 3") as raised:
            JobStore(tmp_path, min_free_bytes=0)
        assert raised.value.source == tmp_path / "jobs.db"
