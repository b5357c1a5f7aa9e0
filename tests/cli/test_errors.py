import errno
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest
import tifffile

from plyscope.core.errors import InputError


class PanicException(BaseException):
    """Like the exception of that name from a Rust extension, this does not derive from Exception."""


@pytest.fixture
def run_failing_command(cli, monkeypatch):
    """Return a function that runs a command whose handler raises the given exception."""

    def run_command(error):
        def raise_error(args):
            raise error

        monkeypatch.setattr("plyscope.cli.project._run_data", raise_error)
        return cli("data")

    return run_command


@pytest.mark.parametrize(
    "error",
    [
        ZeroDivisionError("division by zero"),
        ValueError("operands could not be broadcast"),
        MemoryError(),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
        OSError("libtorch.so: cannot open shared object file"),
        ModuleNotFoundError("No module named 'torch'", name="torch"),
        PanicException(),
    ],
    ids=repr,
)
def test_internal_error_prints_traceback_and_exits_with_3(run_failing_command, error):
    result = run_failing_command(error)
    assert (result.status, result.out) == (3, "")
    assert "Traceback (most recent call last)" in result.err and "raise_error" in result.err
    assert result.err.splitlines()[-1].startswith(f"plyscope: internal error ({type(error).__name__})")


@pytest.mark.parametrize(
    ("error", "expected_text"),
    [
        (InputError("has no header", "trace.csv"), "trace.csv"),
        (PermissionError(errno.EACCES, "Permission denied", "results"), "results"),
        (ModuleNotFoundError("No module named 'mlflow'", name="mlflow"), "[pipeline]"),
    ],
    ids=repr,
)
def test_invalid_input_prints_one_line_and_exits_with_2(run_failing_command, error, expected_text):
    result = run_failing_command(error)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert expected_text in result.err


@pytest.mark.parametrize("error", [KeyboardInterrupt(), BrokenPipeError(errno.EPIPE, "")], ids=repr)
def test_interruption_prints_nothing_and_exits_with_130(run_failing_command, error):
    result = run_failing_command(error)
    assert (result.status, result.out, result.err) == (130, "", "")


@pytest.mark.integration
def test_process_exits_with_3_if_a_command_module_fails_to_import():
    code = "import sys; sys.modules['plyscope.ct.config'] = None; from plyscope.cli.main import run; run()"
    process = subprocess.run([sys.executable, "-c", code, "ct", "models"], capture_output=True, text=True)
    assert process.returncode == 3
    assert "internal error" in process.stderr


@pytest.fixture
def limit_file_size():
    """Return a context manager in which writing beyond a number of bytes fails, as under a quota."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def set_limit(byte_count):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return set_limit


def test_full_disk_stops_a_batch_and_keeps_its_finished_scans(
    cli, ct_sample, trained_ct, tmp_path, limit_file_size
):
    scans, volume = (
        [tmp_path / "small.npy", tmp_path / "large.npy"],
        tifffile.imread(ct_sample / "scans/validation.tif"),
    )
    np.save(scans[0], volume[:2])
    np.save(scans[1], np.resize(volume, (4_000_000 // volume[0].size, *volume.shape[1:])))
    with limit_file_size(3_000_000):
        result = cli("ct", "segment", *scans, "-m", trained_ct, "-o", tmp_path / "out")
    assert result.status == 2 and "Traceback" not in result.err
    assert f"{tmp_path / 'out/large'}: cannot write" in result.err and "disk is full" in result.err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["small"]


def test_full_database_is_reported_as_a_full_disk(run_failing_command):
    with closing(sqlite3.connect(":memory:")) as connection, pytest.raises(sqlite3.Error) as raised:
        connection.executescript("PRAGMA max_page_count = 1; CREATE TABLE runs (name)")
    error = RuntimeError("the tracking store failed")
    error.__cause__ = raised.value
    result = run_failing_command(error)
    assert (result.status, result.err.count("\n")) == (2, 1) and "disk is full" in result.err


@pytest.mark.integration
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("is_stderr_full", [False, True])
def test_redirection_to_a_full_disk_exits_with_2(tmp_path, is_stderr_full):
    np.savetxt(profile_path := tmp_path / "profile.csv", np.random.default_rng(0).normal(size=2000))
    arguments = ["tape", "roughness", profile_path, "--spacing", "3um", "--height-unit", "um"]
    with Path("/dev/full").open("w") as full_device:
        stderr = full_device if is_stderr_full else subprocess.PIPE
        process = subprocess.run(
            [sys.executable, "-m", "plyscope", *arguments], stdout=full_device, stderr=stderr, text=True
        )
    assert process.returncode == 2
    assert is_stderr_full or "disk is full" in process.stderr.splitlines()[-1]
