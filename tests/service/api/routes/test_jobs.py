def test_history_is_filtered_and_paginated(server, samples):
    batch = "Straße 100%"
    tape_id = server.post_form("/v1/tape/jobs", samples.profile_path, batch=batch).json()["id"]
    first_id, second_id = (
        server.wait_for_job(server.submit_scan(samples.scan_path, batch=batch, part=part))["id"]
        for part in "ab"
    )

    def list_job_ids(route="/v1/jobs", **query):
        return [job["id"] for job in server.get(route, params=query).json()]

    assert list_job_ids(batch=batch) == list_job_ids(search="STRASSE 100%") == [second_id, first_id, tape_id]
    assert list_job_ids("/v1/tape/jobs", batch=batch) == [tape_id]
    assert list_job_ids("/v1/ct/jobs", batch=batch, part="a", status="done") == [first_id]
    assert list_job_ids(limit=1, before=second_id) == [first_id]
    assert list_job_ids(search="' OR 1=1 --") == list_job_ids(search="Stra%100") == []
    assert server.get(f"/v1/ct/jobs/{tape_id}").status_code == 404


def test_tape_job_summarizes_its_result(server, samples):
    job = server.post_form("/v1/tape/jobs", samples.profile_path).json()
    result = server.get(f"/v1/tape/jobs/{job['id']}/result.json").json()
    assert (job["format_version"], job["plyscope_version"]) == (2, result["plyscope_version"])
    assert job["tape_class"] == result["specimen"]["class"]
    assert job["reason_codes"] == result["specimen"]["reason_codes"]
    assert "no_limit" in job["reason_codes"]
