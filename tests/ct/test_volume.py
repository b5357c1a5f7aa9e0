import numpy as np
import pytest

from plyscope.core.errors import InputError
from plyscope.ct.volume import MAX_SIDE_PX, Scan, create_scan_from_array, validate_shape


def test_scan_rejects_nan_and_names_the_slice():
    volume = np.zeros((3, 6, 7))
    volume[1, 2, 3] = np.nan
    with pytest.raises(InputError, match=r"slice 1 .*NaN") as raised:
        list(create_scan_from_array(volume))
    assert raised.value.source == "array"


def test_scan_returns_native_byte_order_and_booleans_as_uint8():
    assert create_scan_from_array(np.ones((6, 7), ">u2"))[0].dtype == np.uint16
    assert create_scan_from_array(np.ones((6, 7), bool))[0].dtype == np.uint8


@pytest.mark.parametrize("error_type", [MemoryError, KeyError, ValueError])
def test_scan_propagates_internal_errors_of_its_reader(error_type):
    def read_slice(z):
        raise error_type

    with pytest.raises(error_type) as raised:
        Scan("scan", (1, 2, 2), np.dtype("u1"), read_slice)[0]
    assert not isinstance(raised.value, InputError)


@pytest.mark.parametrize(
    "volume", [np.zeros(5), np.zeros((6, 7, 3)), np.zeros((0, 7)), np.zeros((6, 7), complex)]
)
def test_create_scan_from_array_rejects_non_volumes(volume):
    with pytest.raises(InputError) as raised:
        create_scan_from_array(volume, "input")
    assert raised.value.source == "input"


def test_validate_shape_names_the_side_limit():
    validate_shape((1, MAX_SIDE_PX, 1), "scan")
    with pytest.raises(InputError, match=r"16385.*16,384"):
        validate_shape((1, MAX_SIDE_PX + 1, 1), "scan")
