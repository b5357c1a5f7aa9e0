from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def project_root(tmp_path, monkeypatch):
    """An empty directory that is the working directory and the project root."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    return tmp_path


@pytest.fixture
def write_specimen(project_root):
    """Return a function that writes heights of shape (profiles, points), in µm, to a file in data/tape."""

    def write_file(name, heights, spacing_um=3.0):
        path = Path("data/tape") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        table = np.column_stack([np.arange(heights.shape[1]) * spacing_um, *heights])
        np.savetxt(path, table, "%.4f", ",", header="Units: um", comments="")

    return write_file


@pytest.fixture
def tape_dataset(write_specimen):
    """The project's data/tape, with two classes of three specimens each."""
    rng = np.random.default_rng(0)
    for class_name, scale in (("rough", 2), ("smooth", 0.5)):
        for index in range(3):
            write_specimen(f"{class_name}/{index}.csv", rng.normal(0, scale, (5, 150)))
    return Path("data/tape")
