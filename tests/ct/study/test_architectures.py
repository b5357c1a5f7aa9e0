"""Every architecture of the study also works in `ct train` and `ct segment`."""

import numpy as np
import pytest

from plyscope import ct
from plyscope.ct.config import SegmentConfig, TrainConfig
from plyscope.ct.networks import ARCHITECTURES
from plyscope.ct.segmentation.segmenter import Segmenter
from plyscope.ct.volume import create_scan_from_array


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if not name.endswith("os8")])
def test_reloaded_bundle_segments_like_trained_model(name, study_data, tiny_ct_dataset, tmp_path):
    config = TrainConfig(arch=name, width=1 / 32, steps=2, batch_size=2, crop=32)
    trained_model, _ = ct.train(tiny_ct_dataset, tmp_path / "model", config)
    scan = create_scan_from_array(study_data.scan.middle_slice[:41, :29])
    (_, expected), (_, actual) = (
        next(iter(Segmenter(scan, model, SegmentConfig())))
        for model in (trained_model, ct.load_model(tmp_path / "model"))
    )
    assert actual.shape == (41, 29)
    np.testing.assert_array_equal(actual, expected)


def test_models_command_lists_parameter_counts(cli):
    expected = {"name": "unet", "parameters": 31_030_723, "parameters_with_batch_norm": 31_058_115}
    assert expected in cli("ct", "models", "--json").json
