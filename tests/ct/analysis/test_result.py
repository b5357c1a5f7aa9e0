import json

import numpy as np
import pytest

import plyscope
from plyscope import ct


@pytest.fixture
def stored_result(tmp_path):
    return ct.measure(np.eye(8, dtype=np.uint8), tmp_path)


def test_load_result_accepts_a_file_or_its_directory(stored_result, tmp_path):
    assert ct.load_result(tmp_path) == ct.load_result(str(tmp_path / "result.json")) == stored_result
    assert (stored_result.format_version, stored_result.plyscope_version) == (2, plyscope.__version__)
    assert (stored_result.backend, stored_result.reason_codes) == (
        None,
        ["porosity_over_limit", "single_section"],
    )


def test_load_result_rejects_a_newer_format(stored_result, tmp_path):
    path = tmp_path / "result.json"
    path.write_text(json.dumps(stored_result.model_dump(mode="json") | {"format_version": 99}))
    with pytest.raises(ct.InputError, match="format_version 99") as error:
        ct.load_result(tmp_path)
    assert error.value.source == path


@pytest.mark.parametrize(
    "content",
    [None, b"", b"[]", b"{}", b"\xff\xfe\xff", b'{"reasons": 1}', b'{"reasons": [], "checks": [1]}'],
)
def test_load_result_rejects_a_missing_or_invalid_file(tmp_path, content):
    path = tmp_path / "result.json"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ct.InputError) as error:
        ct.load_result(tmp_path)
    assert str(error.value.source) == str(path)
