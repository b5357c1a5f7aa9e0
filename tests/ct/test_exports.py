import subprocess
import sys

import pytest

from plyscope import ct
from plyscope.core import errors
from plyscope.core.schema import Config
from plyscope.ct import config
from plyscope.ct.study import config as study_config


def test_all_exports_resolve():
    assert dir(ct) == sorted(ct.__all__)
    assert all(callable(getattr(ct, name)) for name in ct.__all__)
    assert ct.InputError is errors.InputError


@pytest.mark.parametrize("module", [config, study_config])
def test_every_config_is_exported(module):
    for name, value in vars(module).items():
        if isinstance(value, type) and issubclass(value, Config) and value is not Config:
            assert getattr(ct, name) is value


@pytest.mark.integration
def test_configs_load_without_torch():
    code = "import sys; from plyscope.ct import InputError, SegmentConfig; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
