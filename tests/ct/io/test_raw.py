import numpy as np
import pytest

from plyscope.core.errors import InputError
from plyscope.ct.config import ReadConfig
from plyscope.ct.io.registry import open_scan

VOLUME = np.random.default_rng(0).integers(0, 120, (5, 18, 21))
CONFIG = ReadConfig(shape="5x18x21", dtype="uint16", byte_order="big")


@pytest.fixture
def raw_path(tmp_path):
    VOLUME.astype(">u2").tofile(tmp_path / "a.raw")
    return tmp_path / "a.raw"


@pytest.mark.parametrize("suffix", [".raw", ".bin", ".vol"])
def test_raw_file_is_read_with_the_configured_layout(raw_path, suffix):
    path = raw_path.rename(raw_path.with_suffix(suffix))
    assert np.array_equal(list(open_scan(path, CONFIG)), VOLUME)


@pytest.mark.parametrize(
    ("settings", "pattern"),
    [({"shape": "5x18x21", "dtype": "uint8"}, "3,780 bytes.*1,890"), ({}, "--shape.*--dtype")],
)
def test_wrong_or_missing_layout_is_rejected(raw_path, settings, pattern):
    with pytest.raises(InputError, match=pattern) as raised:
        open_scan(raw_path, ReadConfig(**settings))
    assert raised.value.source == raw_path


def test_file_truncated_after_opening_is_an_input_error(raw_path):
    scan = open_scan(raw_path, CONFIG)
    raw_path.write_bytes(raw_path.read_bytes()[:-100])
    with pytest.raises(InputError, match="changed while it was read") as raised:
        list(scan)
    assert raised.value.source == raw_path
