import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from plyscope.core.io.text import read_text_file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["x (µm);Höhe\r\n1;2\r\n", "résine: 1\n", "a,b\n", ""])
def test_read_text_file_decodes_each_supported_encoding(tmp_path, text, encoding):
    (tmp_path / "table.csv").write_bytes(text.encode(encoding))
    assert read_text_file(tmp_path / "table.csv") == text


@given(st.text(st.characters(codec="utf-8", exclude_categories=["C"]), max_size=20))
@example("函斥厘景")
def test_read_text_file_never_decodes_valid_utf8_as_windows_1252(tmp_path_factory, name):
    path, text = (
        tmp_path_factory.mktemp("text") / "regions.json",
        '{"filename": "a.png", "size": 1},' * 9 + name,
    )
    path.write_bytes(text.encode())
    assert read_text_file(path) == text


def test_read_text_file_keeps_the_ascii_of_another_code_page(tmp_path):
    (tmp_path / "scan.xtekct").write_bytes("[XTekCT]\nName=試料、複合材\nVoxelsX=2000\n".encode("shift_jis"))
    assert read_text_file(tmp_path / "scan.xtekct").endswith("\nVoxelsX=2000\n")
