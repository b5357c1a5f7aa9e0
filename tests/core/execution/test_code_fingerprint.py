import pytest

from plyscope.core.execution.code_fingerprint import compute_code_fingerprint

SOURCES = {
    "__init__.py": "",
    "trial.py": "def run():\n    from toy.networks import build\n    from toy import facade",
    "networks/__init__.py": "from . import unet",
    "networks/unet.py": "depth = 4",
    "facade/__init__.py": "",
    "facade/__init__.pyi": "from .lazy import size as size",
    "facade/lazy.py": "size = 1",
    "report.py": "color = 1",
}


@pytest.mark.parametrize(
    ("changes", "expects_change"),
    [
        ({"report.py": "color = 2"}, False),
        ({"networks/unet.py": '"""A docstring."""\ndepth = 4  # a comment'}, False),
        ({"networks/unet.py": "depth = 5"}, True),
        ({"facade/lazy.py": "size = 2"}, True),
    ],
)
def test_fingerprint_depends_only_on_imported_code(tmp_path, monkeypatch, changes, expects_change):
    monkeypatch.syspath_prepend(tmp_path)
    fingerprints = []
    for sources in (SOURCES, SOURCES | changes):
        for name, source in sources.items():
            path = tmp_path / "toy" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(source)
        fingerprints.append(compute_code_fingerprint.__wrapped__("toy.trial", "toy"))
    assert (fingerprints[0] != fingerprints[1]) == expects_change
