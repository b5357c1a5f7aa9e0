from hypothesis import given
from hypothesis import strategies as st

from plyscope.core.errors import InputError
from plyscope.service.storage.filenames import sanitize_filename


@given(st.text())
def test_sanitize_filename_returns_one_printable_component_or_raises(client_path):
    try:
        filename = sanitize_filename(client_path)
    except InputError:
        return
    assert filename.isprintable() and not {"/", "\\"} & set(filename) and filename not in ("", ".", "..")
