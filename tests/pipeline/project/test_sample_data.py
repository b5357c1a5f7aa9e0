from pathlib import Path

import pytest

from plyscope.core.errors import InputError
from plyscope.pipeline.project.sample_data import ensure_sample_data

pytestmark = pytest.mark.usefixtures("project_root")

DVC_FILE = Path("data.dvc")


@pytest.mark.parametrize("meta", ["", "meta: {sample_md5: sample.dir}"])
def test_sample_does_not_replace_tracked_or_existing_data(meta):
    DVC_FILE.write_text(f"outs: [{{md5: other.dir, path: data}}]\n{meta}")
    with pytest.raises(InputError) as raised:
        ensure_sample_data()
    assert raised.value.source == DVC_FILE and "dvc pull" in raised.value.hint

    Path("data").mkdir()
    ensure_sample_data()
    assert not list(Path("data").iterdir())


@pytest.mark.parametrize("content", ["", "outs: [", "outs: []", "outs: [{path: data}]", "- 1"])
def test_damaged_dvc_file_raises_input_error(content):
    DVC_FILE.write_text(content)
    with pytest.raises(InputError) as raised:
        ensure_sample_data()
    assert raised.value.source == DVC_FILE
    assert not Path("data").exists()
