def test_logs_are_json_without_keys_names_or_data(authenticated_server, samples):
    server = authenticated_server
    job_url = server.submit_scan(("secret-name.tif", samples.scan_path.read_bytes()), batch="secret-batch")
    server.wait_for_job(job_url)
    server.get("/secret-path?secret-query", headers={"Authorization": "Bearer secret-guess"})
    server.post_form("/v1/tape/predict", ("secret-name.csv", b"secret-data,1\n"))
    form_headers = {"Content-Type": "multipart/form-data; boundary=x"}
    server.post("/v1/tape/predict", content=b"secret-body", headers=form_headers)
    server.get("/v1/models")
    assert any(job_url.endswith(event["job"]) for event in server.read_log_events("job ended"))
    assert ("GET other", 401) in [
        (event["route"], event["status"]) for event in server.read_log_events("request")
    ]
    assert "secret" not in server.log_path.read_text()
    assert server.api_key not in server.log_path.read_text()
