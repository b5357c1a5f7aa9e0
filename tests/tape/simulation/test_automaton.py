import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from plyscope.tape.simulation.automaton import simulate_raw_curves


def simulate_reference(cell_counts):
    """Apply the rule to a grid of cells, one cell at a time, and return the raw curve."""
    cell_counts = np.array(cell_counts) - min(cell_counts)
    grid = np.arange(cell_counts.max())[:, None] < cell_counts
    total_cells, curve = grid.sum(), [np.mean(cell_counts == cell_counts.max())]
    for row in reversed(range(len(grid))):
        if grid[row].sum() > (~grid[:row]).sum():
            break
        for column in np.flatnonzero(grid[row]):
            target = min(np.flatnonzero(~grid[row - 1]), key=lambda other: (abs(other - column), other))
            grid[row, column], grid[grid[:, target].sum(), target] = False, True
        assert grid.sum() == total_cells
        curve.append(grid[row - 1].mean())
    return [*curve, 1.0]


def simulate_raw_curve(cell_counts):
    return simulate_raw_curves(np.array([cell_counts], float), 1.0)[0].tolist()


def test_single_peak_gives_expected_curve():
    assert simulate_raw_curve([0, 0, 3, 0]) == [0.25, 0.25, 0.75, 1]


@settings(max_examples=300)
@given(st.lists(st.integers(0, 12) | st.sampled_from([0, 1, 60]), min_size=1, max_size=40))
def test_automaton_matches_reference(cell_counts):
    assert simulate_raw_curve(cell_counts) == simulate_reference(cell_counts)


def test_batch_of_sample_profiles_matches_reference(tape_data):
    profiles = tape_data.windows.roughness[::260, :250]
    for heights, curve in zip(profiles, simulate_raw_curves(profiles, 0.1), strict=True):
        assert curve.tolist() == simulate_reference(np.round((heights - heights.min()) / 0.1).astype(int))


@given(st.lists(st.integers(0, 500), min_size=2, max_size=200))
def test_contact_is_monotonic_and_plate_stops_at_mean_height(cell_counts):
    curve = simulate_raw_curve(cell_counts)
    assert np.all(np.diff(curve) >= 0)
    final_height = max(cell_counts) - (len(curve) - 2)
    assert (final_height - 1) * len(cell_counts) < sum(cell_counts) <= final_height * len(cell_counts)
