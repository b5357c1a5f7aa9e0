import os
import sys
import time

import pytest

from plyscope.core.errors import InputError
from plyscope.core.execution.isolation import IsolatedCallError, run_isolated
from plyscope.core.units import parse_length

LIMITS = {"timeout_seconds": 60, "memory_limit_bytes": 2**29}


def test_run_isolated_returns_the_result_and_discards_output(capfd):
    assert run_isolated(os.write, 2, b"noise", **LIMITS) == 5
    assert capfd.readouterr() == ("", "")


def test_run_isolated_propagates_exceptions():
    with pytest.raises(InputError, match="px"):
        run_isolated(parse_length, "8 px", **LIMITS)


def test_run_isolated_reports_a_crash():
    with pytest.raises(IsolatedCallError):
        run_isolated(os._exit, 1, **LIMITS)


def test_run_isolated_enforces_the_timeout():
    with pytest.raises(IsolatedCallError, match=r"0\.5 s"):
        run_isolated(time.sleep, 600, **LIMITS | {"timeout_seconds": 0.5})


@pytest.mark.skipif(sys.platform != "linux", reason="the memory limit is enforced on Linux only")
def test_run_isolated_enforces_the_memory_limit():
    with pytest.raises(IsolatedCallError, match="536,870,912 bytes"):
        run_isolated(bytearray, 2**30, **LIMITS)
