import inspect
from pathlib import Path

import pytest
import yaml

from plyscope.core.errors import InputError
from plyscope.pipeline.stages.dispatch import STAGES, import_stage, run_stage


@pytest.fixture(scope="module")
def dvc_stages(pytestconfig):
    return yaml.safe_load((pytestconfig.rootpath / "dvc.yaml").read_text())["stages"]


def test_dvc_yaml_runs_each_stage_by_name(dvc_stages):
    commands = {name: stage["cmd"] for name, stage in dvc_stages.items()}
    assert commands == {name: f"plyscope stage {name}" for name in STAGES}


def test_source_dependencies_in_dvc_yaml_exist(dvc_stages, pytestconfig):
    sources = {path for stage in dvc_stages.values() for path in stage["deps"] if path.startswith("src/")}
    assert sources
    assert [path for path in sources if not (pytestconfig.rootpath / path).exists()] == []


@pytest.mark.slow  # imports torch, MLflow and Great Expectations
@pytest.mark.parametrize("name", STAGES)
def test_stage_depends_on_no_other_stage_module(dvc_stages, name):
    module_name = Path(inspect.getfile(import_stage(name))).name
    stage_modules = {Path(path).name for path in dvc_stages[name]["deps"] if "/pipeline/stages/" in path}
    assert stage_modules <= {module_name}


def test_unknown_stage_raises_input_error_with_valid_names():
    with pytest.raises(InputError) as raised:
        run_stage("ct_train")
    assert "ct_train" in raised.value.cause and "ct-train" in raised.value.hint
