import numpy as np

HEIGHTS = np.random.default_rng(0).normal(0, 1.3, 80).round(3)


def test_monotonic_first_column_of_tilted_matrix_is_read_as_heights(read_table):
    heights = HEIGHTS.reshape(20, 4) + 8 * np.arange(20)[:, None]
    text = "\n".join(" ".join(map(str, row)) for row in heights)
    assert np.array_equal(read_table(text, height_unit="um", spacing="3um").lines, heights.T)
    assert np.array_equal(read_table(text, height_unit="um", spacing="3um", axis="x").lines, heights)


def test_point_cloud_is_split_along_either_axis(read_table):
    heights = HEIGHTS.reshape(10, 8)
    rows = "".join(f"{3 * x},{5 * y},{z}\n" for (x, y), z in np.ndenumerate(heights))
    text = "x (um),y (um),z (um)\n" + rows
    along_x, along_y = read_table(text), read_table(text, axis="y")
    assert (along_x.spacing_um, along_y.spacing_um) == (3, 5)
    assert np.array_equal(along_x.lines, heights.T)
    assert np.array_equal(along_y.lines, heights)
