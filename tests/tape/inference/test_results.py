"""Invalid result files. tests/compatibility covers the migration of valid ones."""

import pytest

from plyscope import tape


def test_load_result_names_the_missing_file(tmp_path):
    with pytest.raises(tape.InputError) as raised:
        tape.load_result(tmp_path)
    assert str(raised.value.source) == str(tmp_path / "result.json")


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        ('{"format_version": 3}', "format_version 3"),
        ('{"format_version": 2}', "plyscope_version"),
        ("{}", "specimen"),
        ('{"specimen": null}', "version 1"),
        ('{"specimen": {"reasons": []}, "profiles": [3]}', "version 1"),
        ('{"specimen": {', "JSON"),
    ],
)
def test_load_result_rejects_an_invalid_file(tmp_path, content, expected_text):
    path = tmp_path / "result.json"
    path.write_text(content)
    with pytest.raises(tape.InputError) as raised:
        tape.load_result(path)
    assert raised.value.source == path
    assert expected_text in raised.value.cause
