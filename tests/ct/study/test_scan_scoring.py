from dataclasses import replace

import pytest

from plyscope.core.errors import InputError
from plyscope.ct.study.scan_scoring import measure_ground_truth


def test_ground_truth_with_unknown_label_is_rejected(study_data):
    section = study_data.scan_labels.load_voxels()
    section.voxels[2, 5, 5] = 77
    with pytest.raises(InputError, match="77") as raised:
        measure_ground_truth(replace(study_data, scan_labels=section))
    assert raised.value.source == section.path
