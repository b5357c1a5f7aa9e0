import numpy as np
import pytest

POSITIONS_UM = np.arange(300) * 3.0


@pytest.fixture
def write_sine_profiles(tmp_path):
    """Return a function that writes noisy sine waves as a CSV file in `tmp_path`, and returns its path."""

    def write_file(name, wavelength_um, seed, *, profile_count=4, unit="um", units_per_um=1.0, decimals=10):
        rng = np.random.default_rng(seed)
        phases = rng.uniform(0, 6, (profile_count, 1))
        noise = rng.normal(0, 0.2, (profile_count, len(POSITIONS_UM)))
        heights = (np.sin(2 * np.pi * POSITIONS_UM / wavelength_um + phases) + noise).round(decimals)
        columns = ["x", *(f"z{index}" for index in range(profile_count))]
        header = ",".join(f"{column} ({unit})" for column in columns)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True, parents=True)
        table = np.column_stack([POSITIONS_UM, *heights]) * units_per_um
        np.savetxt(path, table, "%.10g", ",", header=header, comments="")
        return path

    return write_file
