from dataclasses import replace

import numpy as np

from plyscope.tape.study.open_set import compute_detection_rates


def test_excluded_classes_are_detected(tape_data):
    subset = tape_data.select_subset(np.flatnonzero(tape_data.labels % 3 == 0))
    four_class_dataset = replace(subset, labels=subset.labels // 3, classes=subset.classes[::3])
    assert min(compute_detection_rates(four_class_dataset, 0).values()) >= 0.9
