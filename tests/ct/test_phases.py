import pytest

from plyscope.core.errors import InputError
from plyscope.ct.phases import Phases, is_porous, read_phases


def test_is_porous_matches_alternative_spellings():
    names = ["voids", "interlaminar void", "pore", "dry_area", "dryareas", "clay", "laundry", "background"]
    assert [is_porous(name) for name in names] == [True] * 5 + [False] * 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_read_phases_decodes_common_encodings(tmp_path, encoding):
    path = tmp_path / "phases.yaml"
    path.write_bytes('Void: "1"\r\nrésine: "#FF0000"\r\n'.encode(encoding))
    assert read_phases(path) == Phases(("background", "void", "résine"), {0: 0, 1: 1}, {0xFF0000: 2})


@pytest.mark.parametrize(
    ("text", "expected_term"),
    [
        ("void: [1", "YAML"),
        ("void: 2020-13-01", "YAML"),
        ("void: !!bool x", "YAML"),
        ("void: #0000ff", "'void'"),
        ("void: 65536", "65536"),
        ("a/b: 1", "'a/b'"),
        ("void: 1\nVoid: 2", "'void'"),
        ("void: 0", "background"),
        ("background: 0", "1 to 31"),
        ("- void", "mapping"),
    ],
)
def test_read_phases_rejects_invalid_file(tmp_path, text, expected_term):
    path = tmp_path / "phases.yaml"
    path.write_text(text)
    with pytest.raises(InputError) as raised:
        read_phases(path)
    assert raised.value.source == path
    assert expected_term in raised.value.cause
