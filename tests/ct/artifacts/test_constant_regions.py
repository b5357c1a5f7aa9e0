import numpy as np
import pytest

from plyscope.ct.artifacts.base import LabeledSlice, VoxelCounts
from plyscope.ct.artifacts.constant_regions import ConstantRegionCheck
from plyscope.ct.config import SegmentConfig

SHAPE = (10, 40, 40)


def collect_findings(volume, is_specimen, **settings):
    """Run the check on slices in a random order."""
    labels = np.where(np.broadcast_to(is_specimen, SHAPE), 0, 255).astype(np.uint8)
    check = ConstantRegionCheck(SHAPE, SegmentConfig(**settings), max_air_intensity=50)
    for z in np.random.default_rng(0).permutation(len(volume)):
        check.add_slice(LabeledSlice(z, volume[z], volume[z], labels[z], np.zeros(256, bool)))
    return check.compute_findings(VoxelCounts((labels == 0).sum(axis=(1, 2)), np.zeros(len(volume))))


@pytest.fixture
def volume():
    return np.random.default_rng(1).integers(1, 255, SHAPE)


@pytest.mark.parametrize(
    ("region", "slice_count", "missing_percent"),
    [(np.s_[6:], 4, 40), (np.s_[:1], 1, 10), (np.s_[4], 1, 10), (np.s_[8:, 20:], 2, 10)],
)
def test_missing_fraction_bounds_the_effect(volume, region, slice_count, missing_percent):
    volume[region] = 0
    (finding,) = collect_findings(volume, volume > 0)
    assert (finding.code, finding.count, finding.prevents_pass) == ("constant_slices", slice_count, True)
    assert finding.max_underestimate_percent == pytest.approx(missing_percent)


def test_padding_beyond_air_is_harmless(volume):
    volume[8:] = 0
    assert not collect_findings(volume, np.arange(10)[:, None, None] < 6)


def test_padding_of_a_round_field_of_view_is_harmless(volume):
    y, x = np.ogrid[:40, :40]
    volume *= np.hypot(y - 20, x - 20) < 12
    assert not collect_findings(volume, volume > 0)


@pytest.mark.parametrize(("box", "finding_count"), [(":6,:,:", 0), (":7,:,:", 1)])
def test_box_settles_the_slices_that_it_excludes(volume, box, finding_count):
    volume[6:] = 0
    assert len(collect_findings(volume, volume > 0, box=box)) == finding_count
