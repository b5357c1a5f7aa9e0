import numpy as np
import pytest
import tifffile

from plyscope.core.errors import InputError
from plyscope.ct.study.config import StudyConfig, StudyInputs
from plyscope.ct.study.data import load_study_data


@pytest.fixture
def load_data(tiny_ct_dataset):
    return lambda **settings: load_study_data(StudyInputs(dataset=tiny_ct_dataset), StudyConfig(**settings))


def test_training_set_depends_only_on_size_and_seed(study_data, load_data):
    training_sets, expected_hash = study_data.training_sets.values(), study_data.training_set_hashes[6]
    assert [len({patch.path for patch in training_set.train}) for training_set in training_sets] == [6, 12]
    assert load_data(set_size=[6, 50]).training_set_hashes == {6: expected_hash}
    assert load_data(set_size=[6], seed=1).training_set_hashes[6] != expected_hash


def test_all_patches_are_used_if_every_set_size_is_too_large(load_data):
    assert list(load_data(preset="paper").training_sets) == [12]


def test_large_patches_are_tiled(load_data):
    training_set = load_data(patch_size=16, control_size=10).training_sets[25]
    assert len(training_set.control) == 10
    assert {patch.image.shape for patch in training_set.train + training_set.control} == {(16, 16)}


def test_section_holds_central_slices_on_disk_and_in_memory(load_data, tiny_ct_dataset):
    section = load_data(set_size=[6], scan_slices=1).scan
    expected = tifffile.imread(tiny_ct_dataset / "scans/validation.tif")[1:2]
    np.testing.assert_array_equal(list(section.open_scan()), expected)
    np.testing.assert_array_equal(list(section.load_voxels().open_scan()), expected)


def test_ground_truth_with_other_shape_is_rejected(tiny_ct_dataset, tmp_path):
    path = tmp_path.resolve() / "labels.tif"
    tifffile.imwrite(path, np.zeros((2, 64, 64), np.uint8))
    with pytest.raises(InputError, match=r"\(2, 64, 64\).*\(3, 64, 64\)") as raised:
        load_study_data(StudyInputs(dataset=tiny_ct_dataset, scan_labels=path), StudyConfig(set_size=[6]))
    assert raised.value.source == path
