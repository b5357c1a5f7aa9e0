from pathlib import Path

import pytest

from plyscope.core.errors import InputError
from plyscope.ct.study.selection import Candidate, find_eligible_bundles, select_candidate


def make_candidate(control_mcc, kflop_per_voxel, training_patches=25):
    return Candidate(
        directory=Path(),
        architecture="unet",
        training_patches=training_patches,
        control_mcc=control_mcc,
        kflop_per_voxel=kflop_per_voxel,
    )


def test_cost_decides_only_within_mcc_tolerance():
    most_accurate, cheapest = make_candidate(0.9, 99), make_candidate(0.89, 1)
    third_best, second_best = make_candidate(0.896, 9), make_candidate(0.897, 9)
    candidates = [most_accurate, third_best, second_best, cheapest]
    assert select_candidate(candidates, 0.005) is second_best
    assert select_candidate(candidates, 0) is most_accurate
    assert select_candidate([cheapest, most_accurate], 0.005) is most_accurate
    larger_set = make_candidate(0.896, 9, training_patches=100)
    assert select_candidate([most_accurate, second_best, larger_set], 0.005) is larger_set


@pytest.mark.parametrize(
    "content",
    [
        b'{"models": [',
        b"\xff\xfe\x00",
        b"[]",
        b"{}",
        b'{"models": [{}]}',
        b'{"format_version": 99, "models": []}',
    ],
)
def test_damaged_study_result_is_rejected(tmp_path, content):
    (tmp_path / "result.json").write_bytes(content)
    with pytest.raises(InputError) as raised:
        find_eligible_bundles(tmp_path, ["unet"])
    assert raised.value.source == tmp_path / "result.json"
