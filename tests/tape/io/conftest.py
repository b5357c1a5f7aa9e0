import zipfile

import numpy as np
import pytest

from plyscope import tape
from plyscope.core.errors import InputError
from plyscope.tape.config import ReadConfig


@pytest.fixture(params=[2_000, 7], ids=["row-parser", "chunk-parser"])
def read_table(tmp_path, request, monkeypatch):
    """Write and read profile.csv. Short chunks make a small file take the code path of a long one."""
    monkeypatch.setattr("plyscope.tape.io.tabular.text._CHUNK_LINE_COUNT", request.param)

    def write_and_read(content, **settings):
        path = tmp_path / "profile.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tape.read_profiles(path, ReadConfig(**settings))

    return write_and_read


def corrupt_bytes(content, rng):
    """Truncate `content`, or overwrite a few of its bytes."""
    if rng.random() < 0.3:
        return content[: rng.integers(len(content))]
    corrupted = bytearray(content)
    for index in rng.integers(len(content), size=rng.integers(1, 5)):
        corrupted[index] = rng.integers(256) if rng.random() < 0.5 else rng.integers(ord("0"), ord("z"))
    return bytes(corrupted)


def corrupt_archive_member(path, output_path, rng):
    """Corrupt one member and keep the checksums valid, so that the damage reaches the member's parser."""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(output_path, "w") as output:
        target_name = rng.choice(archive.namelist())
        for name in archive.namelist():
            content = archive.read(name)
            output.writestr(name, corrupt_bytes(content, rng) if name == target_name else content)


@pytest.fixture
def count_rejected_corruptions(tmp_path):
    """Read seeded corruptions of a file. Any exception other than an InputError fails the test."""

    def count_rejections(path, trial_count=80):
        rng, output_path = np.random.default_rng(0), tmp_path / f"corrupted{path.suffix}"
        rejected_count = 0
        for trial in range(trial_count):
            if zipfile.is_zipfile(path) and trial % 2:
                corrupt_archive_member(path, output_path, rng)
            else:
                output_path.write_bytes(corrupt_bytes(path.read_bytes(), rng))
            try:
                tape.read_profiles(
                    output_path, ReadConfig(height_unit="um", spacing="3um"), max_points=10_000
                )
            except InputError as error:
                assert str(error.source) == str(output_path)
                rejected_count += 1
        return rejected_count

    return count_rejections
