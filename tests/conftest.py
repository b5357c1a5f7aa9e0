import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from plyscope.cli.main import main

# Tests run a process per core, and torch's idle threads would spin on each other's cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

MARKERS_BY_FIXTURE = {"trained_ct": "slow", "open_page": "integration"}


def pytest_ignore_collect(collection_path):
    """Keep --doctest-modules from importing the helper scripts below tests/."""
    return (collection_path.suffix == ".py" and not collection_path.name.startswith("test_")) or None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for fixture in MARKERS_BY_FIXTURE.keys() & set(item.fixturenames):
            item.add_marker(MARKERS_BY_FIXTURE[fixture])


@pytest.fixture(scope="session")
def real_data():
    """The directory of public scans and profiles that PLYSCOPE_REAL_DATA names."""
    directory = os.environ.get("PLYSCOPE_REAL_DATA")
    if not directory:
        pytest.skip("PLYSCOPE_REAL_DATA is not set")
    return Path(directory).resolve()


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and return its `status`, `out`, `err` and, with --json, `json`."""

    def run_command(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        parsed = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(status=status, out=out, err=err, json=parsed)

    return run_command


@pytest.fixture(scope="session")
def ct_sample(tmp_path_factory):
    from plyscope.ct.synthetic.sample import write_sample

    directory = tmp_path_factory.mktemp("sample") / "ct"
    write_sample(directory)
    return directory


@pytest.fixture(scope="session")
def trained_ct(ct_sample, tmp_path_factory):
    """The directory of a model trained on the sample by a shortened production recipe."""
    from plyscope import ct

    directory = tmp_path_factory.mktemp("trained") / "model"
    ct.train(ct_sample, directory, ct.TrainConfig(steps=1500))
    return directory


@pytest.fixture
def open_page():
    """Open an HTML file in Chromium. Fail on any script error, dialog or network request."""
    from playwright.sync_api import sync_playwright

    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    errors = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def open_file(path):
            page = browser.new_page(offline=True)
            page.on("pageerror", errors.append)
            page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
            page.on(
                "request",
                lambda request: request.url.startswith(("file:", "data:")) or errors.append(request.url),
            )
            page.goto(path.as_uri())
            return page

        yield open_file
        browser.close()
    assert not errors


@pytest.fixture(scope="session")
def tiny_ct_dataset(tmp_path_factory):
    """A dataset of 32-pixel patches (12 train, 4 control, two test regions of 4), with a labeled scan."""
    import numpy as np
    from PIL import Image

    from plyscope.ct.synthetic.phantom import generate_laminate
    from plyscope.ct.synthetic.sample import write_synthetic_scan
    from plyscope.ct.synthetic.scanner import simulate_scan

    directory = tmp_path_factory.mktemp("tiny") / "ct"
    attenuation, labels = generate_laminate((4, 192, 128), [0.2], [0.25], 1)
    scan = simulate_scan(attenuation, 1)
    splits = ["train"] * 12 + ["control"] * 4 + ["test/left", "test/right"] * 4
    for split, (row, column) in zip(splits, np.ndindex(6, 4), strict=True):
        window, name = np.s_[0, 32 * row : 32 * row + 32, 32 * column : 32 * column + 32], f"p{row}{column}"
        write_synthetic_scan(directory / split / "images" / f"{name}.tif", scan[window])
        (directory / split / "masks").mkdir(exist_ok=True)
        Image.fromarray(labels[window]).save(directory / split / "masks" / f"{name}.png")
    write_synthetic_scan(directory / "scans/validation.tif", scan[1:, 128:, :64])
    write_synthetic_scan(directory / "labels/validation.tif", labels[1:, 128:, :64])
    return directory
