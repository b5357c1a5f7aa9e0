import random
from pathlib import Path

import pytest

from plyscope.core.errors import InputError
from plyscope.pipeline.params import load_params


@pytest.fixture
def params_path(tmp_path):
    return tmp_path / "params.yaml"


@pytest.mark.parametrize(("study", "expected_preset"), [("{}", "paper"), ("{preset: quick}", "quick")])
def test_preset_applies_to_ct_study_unless_overridden(params_path, study, expected_preset):
    params_path.write_text(f"preset: paper\nct: {{scan: scan.tif, study: {study}}}")
    assert load_params(params_path).ct.study.preset == expected_preset


@pytest.mark.parametrize(
    ("content", "expected_term"),
    [
        (b"ct: {scan: a, train: {step: 1}}", "ct.train.step"),
        (b"preset: quick\nct: {scan: a, study: 1}", "ct.study"),
        (b"", "ct"),
        (b"ct: [", "YAML"),
        (b"ct: \xff", "YAML"),
        (b"ct: 2027-13-01", "YAML"),
        (b"ct: !!bool maybe", "YAML"),
        (b"? [[a]]\n: 1", "YAML"),
        (b"[" * 2000, "YAML"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_invalid_file_raises_input_error(params_path, content, expected_term):
    params_path.write_bytes(content)
    with pytest.raises(InputError) as raised:
        load_params(params_path)
    assert raised.value.source == params_path
    assert expected_term in raised.value.cause


def test_missing_file_raises_input_error(params_path):
    with pytest.raises(InputError) as raised:
        load_params(params_path)
    assert Path(raised.value.source) == params_path


def test_corrupted_file_loads_or_raises_input_error(params_path, pytestconfig):
    original, rng = (pytestconfig.rootpath / "params.yaml").read_bytes(), random.Random(0)
    error_count = 0
    for _ in range(100):
        content = bytearray(original[: rng.choice([None, rng.randrange(1, len(original))])])
        for _ in range(3):
            content[rng.randrange(len(content))] = rng.choice(b"\0\n\t !\"%&'*-:?[]{}|\\\xff0")
        params_path.write_bytes(content)
        try:
            load_params(params_path)
        except InputError as error:
            assert error.source == params_path
            error_count += 1
    assert error_count > 50
