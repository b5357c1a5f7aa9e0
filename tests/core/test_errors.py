import errno
import pickle

import pytest

from plyscope.core.errors import InputError, wrap_read_errors


@pytest.mark.parametrize("error", [ValueError("bad header"), PermissionError(errno.EACCES, "denied")])
def test_wrap_read_errors_converts_os_errors_and_listed_errors(error):
    with pytest.raises(InputError) as raised, wrap_read_errors("a.tif", "a scan", errors=(ValueError,)):
        raise error
    assert (raised.value.source, raised.value.__cause__) == ("a.tif", error)


@pytest.mark.parametrize(
    "error",
    [MemoryError(), AttributeError("bug"), OSError(errno.ENOMEM, "mmap"), OSError(errno.EMFILE, "open")],
)
def test_wrap_read_errors_propagates_internal_errors(error):
    with pytest.raises(type(error)) as raised, wrap_read_errors("a.tif", "a scan", errors=(ValueError,)):
        raise error
    assert raised.value is error


def test_wrap_read_errors_names_the_missing_file(tmp_path):
    with pytest.raises(InputError) as raised, wrap_read_errors("scan.vgi", "a scan"):
        (tmp_path / "scan.vol").read_bytes()
    assert raised.value.source == str(tmp_path / "scan.vol")


def test_input_error_keeps_its_fields_across_processes():
    error = pickle.loads(pickle.dumps(InputError("cause", "source", "hint")))
    assert (error.cause, error.source, error.hint) == ("cause", "source", "hint")
