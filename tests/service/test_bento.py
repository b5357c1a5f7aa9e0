import os
import subprocess
import sys

import httpx
import pytest


def test_bentoml_pages_are_not_served(server):
    for path in ("/docs", "/redoc", "/docs.json", "/assets/", "/static_content/index.js"):
        assert server.get(path).status_code == 404
    assert "default-src 'none'" in server.get("/").headers["content-security-policy"]
    assert httpx.URL(server.url).host == "127.0.0.1"


@pytest.mark.slow
@pytest.mark.integration
def test_bentoml_build_includes_wheel(tmp_path, pytestconfig):
    process = subprocess.run(
        [sys.executable, "-m", "bentoml", "build", "--version", "test"],
        cwd=pytestconfig.rootpath / "serving",
        env=os.environ | {"BENTOML_HOME": str(tmp_path)},
        capture_output=True,
    )
    assert process.returncode == 0, process.stderr.decode()
    requirements = (tmp_path / "bentos/plyscope/test/env/python/requirements.txt").read_text()
    assert "wheels/plyscope-" in requirements
