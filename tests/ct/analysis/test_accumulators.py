import numpy as np

from plyscope import ct
from plyscope.ct.analysis.accumulators import ACCUMULATORS, AccumulatorGroup, VolumeLayout

LABELS = np.random.default_rng(0).integers(0, 3, (4, 10, 12), np.uint8)


class SliceRecorder:
    def __init__(self):
        self.slices = []

    def add_slice(self, labels, image=None):
        self.slices.append(labels.copy())

    def compute_result(self):
        return self.slices


def test_each_accumulator_returns_its_key_type_and_is_computed_once():
    group = AccumulatorGroup(VolumeLayout(LABELS.shape, (1.0, 1.0, 1.0), ["background", "void", "dry"]))
    labels = LABELS.copy()
    for label_slice in labels:
        group.add_slice(label_slice)
    np.testing.assert_array_equal(labels, LABELS)
    for result_type in ACCUMULATORS:
        assert isinstance(group.get_result(result_type), result_type)
        assert group.get_result(result_type) is group.get_result(result_type)


def test_registered_accumulator_receives_each_slice_once(monkeypatch, tmp_path):
    recorder = SliceRecorder()
    monkeypatch.setitem(ACCUMULATORS, list, lambda layout: recorder)
    ct.measure(LABELS, tmp_path)
    np.testing.assert_array_equal(recorder.slices, LABELS)
