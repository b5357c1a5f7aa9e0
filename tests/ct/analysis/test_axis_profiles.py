import numpy as np
import pytest

from plyscope.ct.analysis.axis_profiles import AxisProfileAccumulator


def test_counts_and_worst_region_match_numpy():
    labels = np.random.default_rng(0).choice(
        np.array([0, 1, 2, 255], "u1"), (70, 100, 130), p=[0.9, 0.03, 0.03, 0.04]
    )
    porous_block = labels[:64, 32:96, 64:128]
    porous_block[::2] = 1
    accumulator = AxisProfileAccumulator(labels.shape, ["background", "void", "dry"])
    for label_slice in labels:
        accumulator.add_slice(label_slice)
    profiles = accumulator.compute_result()
    for counts, summed_axes in zip(profiles.counts, [(1, 2), (0, 2), (0, 1)], strict=True):
        assert ([(labels == label).sum(axis=summed_axes) for label in range(3)] == counts.T).all()
    region = profiles.worst_region
    assert (region.start, region.stop) == ((0, 32, 64), (64, 96, 128))
    assert region.porosity_percent == pytest.approx(100 * (porous_block[porous_block != 255] > 0).mean())
