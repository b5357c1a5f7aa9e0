import pytest

from plyscope.core.errors import InputError
from plyscope.core.io.atomic import create_directory_atomically


def test_failed_block_leaves_no_output(tmp_path):
    with pytest.raises(OSError, match="full"), create_directory_atomically(tmp_path / "out") as directory:
        (directory / "incomplete").write_text("x")
        raise OSError("the disk is full")
    assert not list(tmp_path.iterdir())


def test_output_does_not_replace_a_concurrently_created_directory(tmp_path):
    output_directory = tmp_path / "out"
    with pytest.raises(InputError) as raised, create_directory_atomically(output_directory):
        output_directory.mkdir()
        (output_directory / "existing").write_text("content")
    assert raised.value.source == output_directory
    assert (output_directory / "existing").read_text() == "content"
