import shutil
import socket
import subprocess
import sys

import pytest

from plyscope.core.ml.bundle import WEIGHTS_FILENAME


@pytest.fixture
def assert_start_fails(cli, tmp_path, monkeypatch):
    """Run `plyscope serve` in this process, without letting it reconfigure pytest's logging."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PLYSCOPE_API_KEY", raising=False)
    monkeypatch.setattr("plyscope.service.server.configure_logging", lambda: None)

    def assert_input_error(flags, *expected_terms):
        result = cli("serve", "--port", "0", *flags)
        assert result.status == 2
        for term in expected_terms:
            assert term in result.err

    return assert_input_error


def test_non_loopback_host_requires_api_key(assert_start_fails, monkeypatch):
    for host in ("0.0.0.0", "::", "qc.plant.test"):
        assert_start_fails(["--host", host], host, "PLYSCOPE_API_KEY")
    monkeypatch.setenv("PLYSCOPE_HOST", "0.0.0.0")
    monkeypatch.setenv("PLYSCOPE_API_KEY", " ")
    assert_start_fails([], "0.0.0.0", "PLYSCOPE_API_KEY")


def test_invalid_certificate_or_used_port_prevents_start(assert_start_fails, tmp_path):
    (tmp_path / "cert.pem").write_text("not a certificate")
    assert_start_fails(["--tls-cert", "cert.pem"], "cert.pem: ", "certificate")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert_start_fails(["--port", port], f"port {port}", "in use")


def test_invalid_models_defaults_or_jobs_directory_prevent_start(
    assert_start_fails, samples, server, tmp_path
):
    models_directory = samples.models_directory
    assert_start_fails([], "models: ", "no model", "--ct-model")
    assert_start_fails(["--ct-model", models_directory / "tape"], "is a tape model")
    assert_start_fails(
        ["--models-dir", models_directory, "--jobs-dir", server.jobs_directory],
        f"{server.jobs_directory}: ",
        "in use",
    )
    assert_start_fails(["--default", "mask=a.tif"], "unknown default 'mask'")
    assert_start_fails(["--default", "max-void=3"], "max_void", "unit")
    shutil.copytree(models_directory, tmp_path / "models")
    (tmp_path / "models/tape" / WEIGHTS_FILENAME).write_bytes(b"corrupt")
    assert_start_fails([], "models/tape: ", "hash")


def test_server_and_workers_connect_only_to_loopback(server, samples):
    server.inspect_scan(samples.scan_path)
    server.post_form("/v1/tape/jobs", samples.profile_path).raise_for_status()
    network_log = server.network_log_path.read_text()
    assert network_log.count("started") >= 3  # the service and both workers are audited
    assert "outside" not in network_log


def test_network_audit_hook_detects_external_lookup(tmp_path, request):
    environment = {"PYTHONPATH": str(request.path.with_name("offline")), "NETWORK_LOG": str(tmp_path / "log")}
    code = (
        "import sys; sys.audit('socket.getaddrinfo', 'other.test', 80, 0, 0, 0)"  # the event, and no lookup
    )
    assert subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True).returncode == 1
    assert "outside socket.getaddrinfo other.test" in (tmp_path / "log").read_text()
