import pytest


@pytest.mark.parametrize("arguments", [["promote", "ct", "latest"], ["rollback", "tape"]])
def test_command_outside_project_creates_no_store(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    result = cli(*arguments)
    assert result.status == 2 and str(tmp_path) in result.err
    assert not list(tmp_path.iterdir())
