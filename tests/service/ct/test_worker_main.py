import errno
import sys
from unittest.mock import Mock

import pytest

from plyscope.core.errors import InputError
from plyscope.service.ct import upload_validation, worker_main

LIMITS = {"max_bytes": 100, "max_voxels": 100, "available_bytes": 100}


@pytest.fixture
def validation_request(tmp_path):
    (tmp_path / "a.tif").touch()
    return {"input_directory": str(tmp_path), "settings": {}, "limits": LIMITS}


@pytest.mark.parametrize(
    ("error", "status_code"), [(InputError("bad"), 400), (OSError(errno.ENOSPC, ""), 507)]
)
def test_input_error_and_full_disk_are_api_errors(validation_request, error, status_code):
    assert (
        worker_main.execute_task(Mock(side_effect=error), validation_request)["api_error"][0] == status_code
    )


@pytest.mark.parametrize("error_type", [ValueError, KeyError, MemoryError])
def test_other_exceptions_are_internal_and_redacted(validation_request, error_type):
    outcome = worker_main.execute_task(Mock(side_effect=error_type("confidential")), validation_request)
    assert outcome["traceback"][-1] == error_type.__name__
    assert "confidential" not in str(outcome)


def test_memory_error_in_plyscope_is_internal(validation_request, monkeypatch):
    # `sorted` fails to allocate this list and adds no frame, so the innermost one is `validate_upload`.
    monkeypatch.setattr(upload_validation, "Path", Mock(return_value=Mock(iterdir=lambda: range(2**60))))
    outcome = worker_main.execute_task(worker_main._run_validation, validation_request)
    assert outcome["traceback"][-1] == "MemoryError"


@pytest.mark.skipif(sys.platform != "linux", reason="the memory limit is enforced on Linux only")
def test_memory_error_in_decoder_exceeds_limit(validation_request, monkeypatch):
    monkeypatch.setattr(upload_validation, "open_scan", Mock(side_effect=MemoryError))
    status_code, message = worker_main.execute_task(worker_main._run_validation, validation_request)[
        "api_error"
    ]
    assert (status_code, "4 GiB" in message) == (413, True)
