import asyncio
import errno
import json

import pytest

from plyscope.core.errors import InputError
from plyscope.service.api.error_handlers import handle_exception
from plyscope.service.storage.job_store import JobRecordError


@pytest.mark.parametrize(
    ("error", "expected_status"),
    [
        (InputError("detail"), 400),
        (OSError(errno.ENOSPC, "detail"), 507),
        (MemoryError("detail"), 500),
        (ValueError("detail"), 500),
        (JobRecordError("detail"), 500),
    ],
)
def test_only_input_errors_are_reported_as_client_errors(error, expected_status):
    response = asyncio.run(handle_exception(None, error))
    assert response.status_code == expected_status
    assert ("detail" in json.loads(response.body)["error"]) == (expected_status == 400)


def test_405_lists_all_allowed_methods(server):
    for path, allowed in (("/v1/ct/jobs", "GET, POST"), ("/v1/ct/jobs/1/ticket", "POST"), ("/", "GET, HEAD")):
        response = server.client.put(path)
        assert (response.status_code, response.headers["allow"]) == (405, allowed)
    assert [server.client.put(path).status_code for path in ("/openapi.json", "/readyz")] == [405, 405]
