from typing import ClassVar

import pytest

from plyscope.core.errors import InputError
from plyscope.core.schema import VersionedRecord


class Length(VersionedRecord):
    migrations: ClassVar = {
        1: lambda fields: {"mm": fields["m"] * 1000},
        2: lambda fields: {"um": fields["mm"] * 1000},
    }
    format_version: int = 3
    um: float


@pytest.mark.parametrize(
    "fields",
    [
        {"m": 2},
        {"format_version": 1, "m": 2},
        {"format_version": 2, "mm": 2e3},
        {"format_version": 3, "um": 2e6},
    ],
)
def test_load_fields_applies_each_later_migration_once(fields):
    assert Length.load_fields(fields) == Length(um=2e6)


@pytest.mark.parametrize("version", [4, 0, "1", None, True])
def test_load_fields_rejects_an_unknown_format_version(version):
    with pytest.raises(InputError, match=f"format_version {version!r}"):
        Length.load_fields({"format_version": version, "m": 2})


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"{}", b'{"m": null}', b'{"m": 2', b"\xff", b"[" * 100_000], ids=len
)
def test_load_file_names_a_damaged_file(tmp_path, content):
    path = tmp_path / "length.json"
    path.write_bytes(content)
    with pytest.raises(InputError) as raised:
        Length.load_file(path)
    assert raised.value.source == path
