from collections import Counter

import pytest

from plyscope.core.errors import InputError
from plyscope.ct.datasets.annotations.via import read_via_regions

CSV_HEADER = "filename,region_shape_attributes,region_attributes\r\n"


def count_shapes(path):
    return Counter(region.shape["name"] for regions in read_via_regions(path).values() for region in regions)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_csv_is_decoded_from_common_encodings(tmp_path, encoding):
    row = 'Prüfling.png,"{""name"":""point""}","{""type"":{""Void"":true,""dry"":false}}"\r\n'
    (tmp_path / "a.csv").write_bytes((CSV_HEADER + row).encode(encoding))
    (region,) = read_via_regions(tmp_path / "a.csv")["prüfling"]
    assert region.tags == {"void"}


@pytest.mark.parametrize(
    ("filename", "text", "expected_term"),
    [
        ("a.json", "{", "line 1"),
        ("a.json", "[]", "[]"),
        ("a.json", '{"key": {"filename": "a.png"}}', "key.regions"),
        ("a.csv", "filename,region_attributes\n", "region_shape_attributes"),
        ("a.csv", CSV_HEADER + "a.png\n", "row 2"),
        ("a.csv", f"title\n{CSV_HEADER}a.png,{{,\n", "row 3"),
        ("a.csv", CSV_HEADER + "a.png,5,\n", "row 2"),
    ],
)
def test_invalid_file_is_rejected_with_the_location(tmp_path, filename, text, expected_term):
    (path := tmp_path / filename).write_bytes(text.encode())
    with pytest.raises(InputError) as raised:
        read_via_regions(path)
    assert raised.value.source == path
    assert expected_term in raised.value.cause


def test_real_files_have_the_expected_shapes(real_data):
    directory = real_data / "ct/formats/via"
    expected = {"point": 5, "ellipse": 3, "rect": 2, "circle": 1, "polygon": 1}
    assert count_shapes(directory / "unit_test_annotation2.json") == expected
    for filename in ("via2_demo.json", "via2_demo.csv"):
        assert count_shapes(directory / filename) == {"polygon": 1, "rect": 2, "ellipse": 1}
    assert count_shapes(directory / "unit_test_annotation1.csv")["ellipse"] > 0
