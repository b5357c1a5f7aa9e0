from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plyscope.core.errors import InputError
from plyscope.ct.datasets.annotations.via import Region
from plyscope.ct.datasets.annotations.via_shapes import rasterize_region

SOURCE = Path("via.json")
CENTERS = st.integers(-20, 70)
RADII = st.integers(1, 40)


def rasterize_shape(image_shape, **shape):
    return rasterize_region(Region(shape, {}, SOURCE), image_shape)


def test_ellipse_has_the_expected_area_and_orientation():
    mask = rasterize_shape((200, 200), name="ellipse", cx=100, cy=100, rx=80, ry=20, theta=np.pi / 4)
    assert mask.sum() == pytest.approx(np.pi * 80 * 20, rel=0.01)
    assert mask[150, 150] and not mask[50, 150]


@given(CENTERS, CENTERS, RADII, RADII, st.integers(-3141, 3141))
def test_ellipse_matches_its_equation_at_pixel_centers(cx, cy, rx, ry, milliradians):
    theta = milliradians / 1000
    offsets = (np.arange(50) + 0.5 - cx) + 1j * (np.arange(40)[:, None] + 0.5 - cy)
    rotated = offsets * np.exp(-1j * theta)
    expected = (rotated.real / rx) ** 2 + (rotated.imag / ry) ** 2 <= 1
    mask = rasterize_shape((40, 50), name="ellipse", cx=cx, cy=cy, rx=rx, ry=ry, theta=theta)
    assert np.array_equal(mask, expected)


def test_circle_includes_pixel_centers_on_its_boundary():
    mask = rasterize_shape((3, 3), name="circle", cx=1.5, cy=1.5, r=1)
    assert mask.tolist() == [[0, 1, 0], [1, 1, 1], [0, 1, 0]]


def test_point_has_no_area():
    assert rasterize_shape((3, 3), name="point", cx=1, cy=1) is None


@pytest.mark.parametrize(
    ("shape", "expected_term"),
    [
        ({"name": "star"}, "'star'"),
        ({"name": "rect", "x": 1, "y": 1, "width": 2}, "height"),
        ({"name": "circle", "cx": None, "cy": 1, "r": 2}, "cx"),
        ({"name": "polygon", "all_points_x": [1, 2], "all_points_y": [1]}, "all_points_y"),
        ({"name": "polygon", "all_points_x": [1e300], "all_points_y": [1]}, "all_points_x"),
    ],
)
def test_invalid_shape_names_the_attribute(shape, expected_term):
    with pytest.raises(InputError) as raised:
        rasterize_shape((3, 3), **shape)
    assert raised.value.source == SOURCE
    assert expected_term in raised.value.cause
