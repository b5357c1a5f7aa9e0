import subprocess
import tomllib
from contextlib import chdir
from pathlib import Path

import pytest
from dvc.repo import Repo

import plyscope
from plyscope.core.io.hashing import hash_directory
from plyscope.pipeline.project import scaffold
from plyscope.pipeline.project.sample_data import ensure_sample_data


def run_git(directory, *arguments):
    command = ["git", *arguments]
    return subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True).stdout


@pytest.mark.slow
@pytest.mark.integration
def test_new_project_is_committed_and_clone_restores_data(cli, tmp_path, pytestconfig, monkeypatch):
    # The CT sample is slow to write, and test_dvc_pipeline.py covers it.
    monkeypatch.setattr("plyscope.ct.synthetic.sample.write_sample", Path.mkdir)
    project, clone = tmp_path / "my project", tmp_path / "clone"
    project.mkdir()
    with chdir(project):
        assert cli("init", ".").status == 0
        assert Repo.find_root() == str(project)  # the working directory was not replaced
    assert run_git(project, "status", "--porcelain") == ""
    assert (project / "params.yaml").read_text() == (pytestconfig.rootpath / "params.yaml").read_text()

    remote_config = {"remote": {"storage": {"url": str(tmp_path / "remote")}}}
    with chdir(project), Repo(config=remote_config) as repo:
        assert repo.config["core"]["analytics"] is False
        assert {"ct-train", "tape-train"} <= {getattr(stage, "name", None) for stage in repo.index.stages}
        dependencies = [dependency.def_path for stage in repo.index.stages for dependency in stage.deps]
        assert {Path(path).parts[0] for path in dependencies} == {"data", "results", "params.yaml"}
        repo.push(["data.dvc"], remote="storage")
    run_git(tmp_path, "clone", project, clone)
    with chdir(clone), Repo(config=remote_config) as repo:
        repo.pull(["data.dvc"], remote="storage")
    assert hash_directory(clone / "data") == hash_directory(project / "data")

    # Without a remote, a clone recognizes the sample in data.dvc, and writes it again.
    monkeypatch.setattr("plyscope.tape.synthetic.sample.write_sample", Path.mkdir)
    run_git(tmp_path, "clone", project, tmp_path / "second clone")
    with chdir(tmp_path / "second clone"):
        ensure_sample_data()
        assert Path("data/tape").is_dir()


def test_init_does_not_modify_nonempty_directory(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("user content")
    result = cli("init", tmp_path)
    assert result.status == 2 and f"{tmp_path}: " in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.integration
@pytest.mark.parametrize("directory_exists", [True, False])
def test_interrupted_init_removes_created_files(cli, tmp_path, monkeypatch, directory_exists):
    def raise_interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(scaffold, "ensure_sample_data", raise_interrupt)
    assert cli("init", tmp_path if directory_exists else tmp_path / "new").status == 130
    assert list(tmp_path.iterdir()) == []


def test_wheel_includes_each_template_where_scaffold_reads_it(pytestconfig):
    pyproject = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())
    wheel_paths = pyproject["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    import_root = Path(plyscope.__file__).parents[1]
    for relative_path, filename in scaffold.TEMPLATE_FILENAMES.items():
        assert wheel_paths[relative_path] == f"plyscope/pipeline/template/{filename}"
        assert import_root / wheel_paths[relative_path] == scaffold._PACKAGED_TEMPLATE_DIRECTORY / filename
