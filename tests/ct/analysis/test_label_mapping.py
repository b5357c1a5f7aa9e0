import numpy as np
import pytest

from plyscope.core.errors import InputError
from plyscope.ct.analysis.label_mapping import infer_label_mapping
from plyscope.ct.volume import create_scan_from_array


@pytest.mark.parametrize(
    ("values", "expected_phases", "expected_labels"),
    [
        ([0, 255], ["void"], [0, 1]),
        ([0, 1, 255], ["void"], [0, 1, 255]),
        ([0, 1, 2], ["void", "dry"], [0, 1, 2]),
        ([0, 1, 7, 300], ["void", "label_7", "label_300"], [0, 1, 2, 3]),
    ],
)
def test_values_map_to_phases(values, expected_phases, expected_labels):
    provenance, lookup_table = infer_label_mapping(create_scan_from_array(np.array([values])))
    assert (provenance.phases[1:], lookup_table[values].tolist()) == (expected_phases, expected_labels)


@pytest.mark.parametrize(
    ("values", "expected_text"), [([0, 0.5], "slice 0"), ([0, -1], "slice 0"), ([0, 85, 170], "85, 170")]
)
def test_values_that_are_not_labels_raise_input_error(values, expected_text):
    with pytest.raises(InputError, match=expected_text) as error:
        infer_label_mapping(create_scan_from_array(np.array([values]), "labels.npy"))
    assert error.value.source == "labels.npy"
