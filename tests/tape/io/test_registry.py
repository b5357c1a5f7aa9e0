import pytest
from SurfaceTopography.IO import readers

from plyscope import tape
from plyscope.core.errors import InputError

INSTRUMENT_EXTENSIONS = {extension for reader in readers for extension in reader.file_extensions()}


@pytest.mark.parametrize("extension", sorted(INSTRUMENT_EXTENSIONS | {"xlsx", "pdf"}))
def test_content_in_wrong_format_is_rejected(tmp_path, extension):
    path = tmp_path / f"scan.{extension}"
    path.write_bytes(b"not the format of this suffix")
    with pytest.raises(InputError) as error_info:
        tape.read_profiles(path)
    assert str(error_info.value.source) == str(path)


@pytest.mark.parametrize(
    ("name", "point_count", "spacing_um"),
    [
        ("dektak-1.csv", 9600, 0.15625),
        ("hfm-1.hfm", 9600, 0.5),
        ("levy_metres.csv", 4823, 1),
        ("opdx-3.opdx", 3001, 0.01666),
    ],
)
def test_real_profile_has_expected_geometry(real_data, name, point_count, spacing_um):
    profiles = tape.read_profiles(real_data / "tape/profiles" / name)
    assert [len(line) for line in profiles.lines] == [point_count]
    assert profiles.spacing_um == pytest.approx(spacing_um, rel=1e-3)


def test_real_profile_in_meters_is_converted(real_data):
    profiles = tape.read_profiles(real_data / "tape/profiles/levy_metres.csv")
    assert profiles.lines[0].std() == pytest.approx(6.59, abs=0.005)


@pytest.mark.parametrize(("name", "expected_text"), [("sur-3.sur", "89%"), ("xy-1.txt", "--height-unit")])
def test_incomplete_real_file_is_rejected(real_data, name, expected_text):
    path = real_data / "tape/profiles" / name
    with pytest.raises(InputError, match=expected_text) as error_info:
        tape.read_profiles(path)
    assert str(error_info.value.source) == str(path)


@pytest.mark.parametrize(
    ("name", "spacing_um"), [("ski/scan.x3p", 3.68), ("rubber/scan.x3p", 2.28), ("plu/scan.plu", 1.66)]
)
def test_real_areal_scan_has_expected_geometry(real_data, name, spacing_um):
    profiles = tape.read_profiles(real_data / "tape/surfaces" / name)
    assert profiles.spacing_um == pytest.approx(spacing_um, abs=0.005)
    assert len(profiles) > 500
