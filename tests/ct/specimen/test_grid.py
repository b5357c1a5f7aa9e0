import numpy as np
import pytest
from skimage.measure import block_reduce

from plyscope.ct.specimen.grid import build_density_grid, choose_bin_size
from plyscope.ct.specimen.levels import IntensityLevels
from plyscope.ct.volume import create_scan_from_array

LEVELS = IntensityLevels(air=20, material=220)


@pytest.mark.parametrize("bin_size", [1, 2, 3])
def test_grid_holds_block_means_and_counts_them_per_cell(bin_size):
    volume = np.random.default_rng(0).integers(20, 256, (12, 24, 48), np.uint8)
    grid = build_density_grid(create_scan_from_array(volume), range(12), LEVELS, bin_size)
    expected = (block_reduce(volume, bin_size, np.mean) - 20) / 2
    assert (
        np.abs(grid.densities[tuple(slice(4, 4 + size) for size in expected.shape)] - expected).max() < 0.51
    )
    is_counted = (grid.densities >= 45) & (grid.densities <= 70)
    assert (grid.count_densities(45, 70) == block_reduce(is_counted, 4)).all()
    assert grid.cell_volumes.sum() == volume.size


@pytest.mark.parametrize("slice_count", [1000, 10_000, 100_000])
def test_bin_count_does_not_grow_with_the_slice_count(slice_count):
    bin_size = choose_bin_size((slice_count, 700, 700), [np.zeros((700, 700))], LEVELS)
    assert 30e6 < slice_count * 700 * 700 / bin_size**3 < 72e6
