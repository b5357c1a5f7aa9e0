import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from plyscope import tape
from plyscope.core.errors import InputError
from plyscope.tape.config import ReadConfig

HEIGHTS = np.random.default_rng(0).normal(0, 1.3, 80).round(3)
POSITIONS = np.arange(len(HEIGHTS)) * 3.0
HEADER = "x (µm),z (µm)\n"
UNIT_SETTINGS = {"height_unit": "um", "spacing": "3um"}


def format_rows(template="{x:.1f},{z:.3f}", positions=POSITIONS, heights=HEIGHTS, end="\n"):
    """Fill `template` per point: `x` and `z` are in µm, `mm` is the position and `nm` the height."""
    return "".join(
        template.format(i=index, x=x, z=z, mm=x / 1e3, nm=z * 1e3) + end
        for index, (x, z) in enumerate(zip(positions, heights, strict=True))
    )


def use_decimal_commas(text):
    return text.replace(".", ",")


# The content and the settings.
EQUIVALENT_TABLES = {
    "plain": (HEADER + format_rows(), {}),
    "utf-8 with BOM": ((HEADER + format_rows()).encode("utf-8-sig"), {}),
    "latin-1": ((HEADER + format_rows(end="\r\r\n")).encode("latin-1"), {}),
    "utf-16": (("x (µm)\tz (µm)\n" + format_rows("{x}\t{z}")).encode("utf-16"), {}),
    "semicolons and decimal commas": (
        "X [MM];Z [UM]\n" + use_decimal_commas(format_rows("{mm:.4f};{z}")),
        {},
    ),
    "quoted decimal commas": (HEADER + use_decimal_commas(format_rows('"{x}"|"{z}"')).replace("|", ","), {}),
    "whitespace and decimal commas": (
        "# x (um) z (um)\n" + use_decimal_commas(format_rows("  {x:8.1f} {z:9.3f}")),
        {},
    ),
    "whitespace and long names": ("Scan length mm  Raw height nm\n" + format_rows("{mm:.3f} {nm:.0f}"), {}),
    "meters": ("x_m,z_m\n" + format_rows("{x:.9e},{z:.9e}", POSITIONS / 1e6, HEIGHTS / 1e6), {}),
    "unit row": ("X;Y;valid\n[mm];[nm];[1/0]\n" + format_rows("{mm:.3f};{nm:.0f};1"), {}),
    "preamble and footer": (
        "Tape 7, roll 2\nRa,1.2\n80\n\n" + HEADER + format_rows(end="\n\n") + "Mean,0.1\nEnd\n",
        {},
    ),
    "units in the preamble": ("Height unit: nm\nSpacing = 3 um\n" + format_rows("{nm:.0f}"), {}),
    "units as key-value rows": ("Z unit,nm\nX unit,mm\n" + format_rows("{mm},{nm:.0f}"), {}),
    "length in the preamble": ("Length,0.24 mm\n" + format_rows(), UNIT_SETTINGS),
    "index and text columns": ("No.,x (um),z (um),state\n" + format_rows("{i},{x},{z},ok"), {}),
    "semicolons in a text column": ("x (um),z (um),note\n" + format_rows("{x},{z},left;dry;new"), {}),
    "pandas index": (",x (um),z (um)\n" + format_rows("{i},{x},{z}"), {}),
    "time column": ("t (s),x (um),z (um)\n" + format_rows("{mm},{x},{z}"), {}),
    "heights first": ("z (um),x (um)\n" + format_rows("{z},{x}"), {}),
    "x, y and z of one line": ("x (um),y (um),z (um)\n" + format_rows("{x},5.0,{z}"), {}),
    "decreasing positions": (HEADER + format_rows(positions=POSITIONS[::-1], heights=HEIGHTS[::-1]), {}),
    "thousands separators": (
        "x (nm);z (um)\n" + format_rows("{x:,.1f};{z}", POSITIONS * 1e3).translate(str.maketrans(",.", ".,")),
        {},
    ),
    "headerless column": (format_rows("{z}"), UNIT_SETTINGS),
    "headerless column with decimal commas": (use_decimal_commas(format_rows("{z}")), UNIT_SETTINGS),
    "comments": ("# Roll 7 of 9\n# Spacing: 3 um\n# z (um)\n" + format_rows("{z}") + "# end\n", {}),
    "Gwyddion": (
        "# Width: 5 µm\n# Height: 0.24 mm\n# Value units: nm\n" + format_rows("{nm:.0f}"),
        {"axis": "y"},
    ),
    "one row": (format_rows("{z}", end=","), UNIT_SETTINGS | {"axis": "x"}),
    "headerless integers": (format_rows("{x:.0f},{nm:.0f}"), {"height_unit": "nm", "position_unit": "um"}),
    "consistent settings": (HEADER + format_rows(), UNIT_SETTINGS),
    "selected column": ("x (um),a (um),B (um)\n" + format_rows("{x},{nm},{z}"), {"column": ["b"]}),
}


@pytest.mark.parametrize("case", EQUIVALENT_TABLES)
def test_equivalent_tables_give_same_profile(read_table, case):
    content, settings = EQUIVALENT_TABLES[case]
    profiles = read_table(content, **settings)
    assert profiles.spacing_um == 3
    assert np.array(profiles.lines) == pytest.approx(HEIGHTS[None], abs=1e-9)


# The content, the settings, and a pattern of the flags or values that the error must name.
INVALID_TABLES = {
    "no units": ("x,z\n" + format_rows(), {}, "--height-unit.*--position-unit"),
    "unit of another setting": (
        "Cut-off: 0.8 mm\n" + format_rows("{z}"),
        {"spacing": "3um"},
        "--height-unit[^-]*$",
    ),
    "setting that resembles a header": ("Stylus,um\n" + format_rows(), {}, "--height-unit.*--position-unit"),
    "comma as delimiter and decimal mark": (
        HEADER + use_decimal_commas(format_rows()),
        UNIT_SETTINGS,
        "2 headers.*4 columns",
    ),
    "no spacing": ("z (um)\n" + format_rows("{z}"), {}, "--spacing"),
    "conflicting height unit": (HEADER + format_rows(), {"height_unit": "mm"}, "µm.*--height-unit.*mm"),
    "conflicting spacing": (HEADER + format_rows(), {"spacing": "1um"}, "3 µm.*--spacing.*1 µm"),
    "typo": (HEADER + format_rows().replace(f"120.0,{HEIGHTS[40]:.3f}", "120.0,1.o"), {}, "line 42: '1.o'"),
    "number in a text column": (
        "x (um),z (um),state\n" + format_rows("{x},{z},ok").replace("ok\n123.0", "7\n123.0"),
        {},
        "line 42: column 3",
    ),
    "error value in the first row": (HEADER + "#DIV/0!,0.5\n" + format_rows(), {}, "'#DIV/0!'.*line 3"),
    "repeated header": (HEADER + format_rows() + HEADER + format_rows(), {}, "line 82: 'x"),
    "positions out of order": (HEADER + format_rows() + format_rows(), {}, " 0 follows 237"),
    "duplicate position": (HEADER + "0.0,0.1\n" + format_rows(), {}, "position 0 .*twice"),
    "ambiguous thousands separator": (
        "x (um);z (nm)\n" + format_rows("{x:.0f};{nm:,.0f}"),
        {},
        "'1,695'.*thousands",
    ),
    "conflicting position columns": (
        "x1 (um),z1 (um),x2 (um),z2 (um)\n" + format_rows("{x},{z},{i},{z}"),
        {},
        "'x1'.*'x2'",
    ),
    "ambiguous matrix orientation": (
        "\n".join(",".join(map(str, np.roll(HEIGHTS, shift))) for shift in range(9)),
        UNIT_SETTINGS,
        "--axis x.*--axis y",
    ),
    "short whitespace-delimited row": (
        format_rows("{x} {z} {z}") + "240 1\n" + format_rows("{x} {z} {z}", POSITIONS + 243),
        UNIT_SETTINGS,
        "line 81 .*NaN",
    ),
    "too many missing points": (
        HEADER + format_rows(heights=np.where(np.arange(80) % 4, np.nan, HEIGHTS)),
        {},
        "'z' has 75%",
    ),
    "oversized quoted cell": (HEADER + format_rows() + f'"{"a" * 200_000}"\n', {}, "131072"),
    "header only": ("x (um),z (um)\n", {}, "no table"),
    "empty file": ("", {}, "empty"),
}


@pytest.mark.parametrize("case", INVALID_TABLES)
def test_invalid_table_error_names_cause(read_table, tmp_path, case):
    content, settings, expected_pattern = INVALID_TABLES[case]
    with pytest.raises(InputError, match=expected_pattern) as error_info:
        read_table(content, **settings)
    assert str(error_info.value.source) == str(tmp_path / "profile.csv")


@pytest.mark.parametrize(
    "missing_row", ["30.0,,1\n", "30.0,NaN,1\n", "30.0,#N/A,1\n", "30.0,-9999,1\n", "30.0,7,0\n", ""]
)
def test_missing_point_is_interpolated_and_counted(read_table, missing_row):
    rows = format_rows("{x},{z},1").splitlines(keepends=True)
    profiles = read_table("x (um),z (um),valid\n" + "".join([*rows[:10], missing_row, *rows[11:]]))
    assert profiles.filled_points == [1]
    assert profiles.lines[0] == pytest.approx([*HEIGHTS[:10], (HEIGHTS[9] + HEIGHTS[11]) / 2, *HEIGHTS[11:]])


def test_columns_may_differ_in_length(read_table):
    profiles = read_table(
        "x (um),a (um),b (nm)\n"
        + format_rows("{x},{z},{nm}", POSITIONS[:60], HEIGHTS[:60])
        + format_rows("{x},{z}", POSITIONS[60:], HEIGHTS[60:])
    )
    assert profiles.names == ["a", "b"]
    assert profiles.lines[0] == pytest.approx(HEIGHTS)
    assert profiles.lines[1] == pytest.approx(HEIGHTS[:60])


@given(st.text(',;|\t "\n\n\n\0.-0123456789exz(um)', max_size=200))
def test_arbitrary_text_gives_finite_profiles_or_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "arbitrary.csv"
    path.write_text(text)
    try:
        lines = tape.read_profiles(path, ReadConfig(**UNIT_SETTINGS)).lines
    except InputError as error:
        assert error.__cause__ is None
    else:
        assert all(np.isfinite(line).all() for line in lines)


def test_corrupted_table_raises_only_input_error(tmp_path, count_rejected_corruptions):
    path = tmp_path / "profile.csv"
    path.write_text(HEADER + format_rows(), encoding="utf-8")
    assert count_rejected_corruptions(path) > 0
