import pytest

from plyscope.core.errors import InputError
from plyscope.core.schema import validate_input
from plyscope.ct.config import SegmentConfig


@pytest.mark.parametrize("text", ["10x8x8.5um", "10um,8um,8.5um", "0,01mm x 8um x 8,5um"])
def test_voxel_size_is_parsed_to_micrometers(text):
    assert SegmentConfig(voxel_size=text).voxel_size == (10, 8, 8.5)


@pytest.mark.parametrize(
    ("key", "value"), [("voxel_size", "8x8um"), ("box", "0:5"), ("max_fraction", "void")]
)
def test_invalid_setting_names_its_key_and_value(key, value):
    with pytest.raises(InputError, match=f"{key}.*'{value}'"):
        validate_input(SegmentConfig, {key: value})
