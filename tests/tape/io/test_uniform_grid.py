import numpy as np
import pytest

HEADER = "x (µm),z (µm)\n"


@pytest.mark.parametrize("spacing_um", [0.156, 0.11, 0.05, 2.73])
def test_rounded_positions_leave_heights_unchanged(read_table, spacing_um):
    heights = np.random.default_rng(0).normal(0, 1.3, 80).round(3)
    rows = "".join(f"{index * spacing_um + 0.01:.1f},{z:.3f}\n" for index, z in enumerate(heights))
    profiles = read_table(HEADER + rows)
    assert profiles.spacing_um == pytest.approx(spacing_um, rel=0.005)
    assert profiles.lines[0] == pytest.approx(heights)


def test_non_uniform_positions_are_interpolated(read_table):
    positions = 3 * np.arange(80) + np.random.default_rng(0).uniform(-1, 1, 80)
    profiles = read_table(HEADER + "".join(f"{x},{0.5 * x}\n" for x in positions))
    assert np.diff(profiles.lines[0]) == pytest.approx(0.5 * profiles.spacing_um)
