import shutil

import numpy as np
import pytest

from plyscope.core.errors import InputError
from plyscope.core.io.hashing import hash_directory
from plyscope.tape.config import DatasetConfig
from plyscope.tape.datasets.loading import load_dataset
from plyscope.tape.synthetic.sample import write_sample


def capture_load_error(directory):
    with pytest.raises(InputError) as raised:
        load_dataset(directory, DatasetConfig())
    return raised.value


def test_sample_is_reproducible(tape_sample, tmp_path):
    write_sample(tmp_path / "sample")
    assert hash_directory(tmp_path / "sample") == hash_directory(tape_sample)


def test_loaded_sample_has_the_documented_statistics(tape_data):
    roughness, labels = tape_data.windows.roughness, tape_data.labels
    assert (roughness.shape, len(tape_data.classes), tape_data.is_synthetic) == ((1011, 1000), 12, True)
    assert roughness.std() == pytest.approx(1.3, abs=0.15)
    assert roughness.min() < -20 < 20 < roughness.max()
    assert np.corrcoef(roughness[0], roughness[1])[0, 1] > 0.9
    assert abs(np.corrcoef(roughness[0], roughness[20])[0, 1]) < 0.2
    ra = np.abs(roughness).mean(axis=1)
    class_mean_ra = [ra[labels == label].mean() for label in range(12)]
    labels_from_ra = np.abs(ra[:, None] - class_mean_ra).argmin(axis=1)
    assert np.mean(labels_from_ra == labels) < 0.4


def test_load_dataset_rejects_a_directory_without_classes(tmp_path):
    error = capture_load_error(tmp_path)
    assert error.source == tmp_path
    assert "<class>/<specimen file>" in error.hint


@pytest.fixture
def one_class_directory(tape_sample, tmp_path):
    shutil.copytree(tape_sample / "tape-01", tmp_path / "a")
    (tmp_path / "a/.DS_Store").write_text("not a specimen")
    return tmp_path


def test_load_dataset_rejects_an_empty_class(one_class_directory):
    (one_class_directory / "b").mkdir()
    assert capture_load_error(one_class_directory).source == one_class_directory / "b"


def test_load_dataset_rejects_the_reserved_class_name(one_class_directory):
    class_directory = (one_class_directory / "a").rename(one_class_directory / "Unknown")
    assert capture_load_error(one_class_directory).source == class_directory


def test_load_dataset_names_both_files_of_a_duplicate_profile(one_class_directory):
    original, duplicate = one_class_directory / "a/specimen-2.csv", one_class_directory / "b/copy.csv"
    duplicate.parent.mkdir()
    shutil.copy(original, duplicate)
    error = capture_load_error(one_class_directory)
    assert error.source == duplicate
    assert str(original) in error.cause
