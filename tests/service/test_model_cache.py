import shutil

from plyscope.core.ml.bundle import WEIGHTS_FILENAME, copy_bundle


def test_changed_models_are_reloaded_without_losing_jobs(server, samples):
    def get_versions():
        return {kind: model["version"] for kind, model in server.get("/v1/models").json().items()}

    def promote_models(versions):
        for kind, version in versions.items():
            shutil.rmtree(server.directory / "models" / kind)
            copy_bundle(samples.models_directory / kind, server.directory / "models" / kind, version)
        server.wait_until(lambda: get_versions() == versions)

    original_versions, worker = get_versions(), server.wait_for_worker()
    worker.suspend()
    running_url, queued_url = server.submit_scan(samples.scan_path), server.submit_scan(samples.scan_path)
    server.wait_for_job(running_url, "running")
    promote_models({"ct": "7", "tape": "8"})
    worker.resume()
    assert server.wait_for_job(running_url)["model"]["version"] == original_versions["ct"]
    assert server.wait_for_job(queued_url)["model"]["version"] == "7"
    assert server.post_form("/v1/tape/predict", samples.profile_path).json()["model"]["version"] == "8"

    (server.directory / "models/ct" / WEIGHTS_FILENAME).write_bytes(b"corrupt")
    server.wait_until(lambda: server.get("/v1/models").json()["ct"]["stale"])
    reason = server.wait_until(lambda: server.read_log_events("model rejected"))[-1]["reason"]
    assert reason.startswith("models/ct: ") and "hash" in reason
    assert server.inspect_scan(samples.scan_path)["model"]["version"] == "7"

    promote_models(original_versions)
    assert server.get_metric('model_stale{kind="ct"}') == 0
