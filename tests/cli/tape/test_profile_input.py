import pytest


@pytest.mark.parametrize("command", ["roughness", "contact"])
@pytest.mark.parametrize("flags", [[], ["--no-filter"]])
def test_result_is_independent_of_file_unit(cli, write_sine_profiles, command, flags):
    outputs = []
    for unit, units_per_um in (("um", 1), ("mm", 1e-3), ("m", 1e-6)):
        path = write_sine_profiles("a.csv", 60, 0, unit=unit, units_per_um=units_per_um, decimals=2)
        result = cli("tape", command, path, "--json", *flags)
        assert f"heights in {unit.replace('u', 'µ')} (from the file)" in result.err
        outputs.append([profile | {"units": ""} for profile in result.json])
    assert outputs[0] == outputs[1] == outputs[2]
    assert len(outputs[0]) == 4


def test_table_output_has_units(cli, write_sine_profiles):
    path = write_sine_profiles("a.csv", 60, 0, profile_count=1)
    assert "Ra (µm)" in cli("tape", "roughness", path).out
    assert "to 90% (µm)" in cli("tape", "contact", path).out


@pytest.mark.parametrize(
    ("arguments", "expected_terms"),
    [
        (["roughness", "absent.csv"], ["absent.csv", "no such file"]),
        (["contact", "absent.csv", "--spacing", "3"], ["spacing", "3", "unit"]),
        (["contact", "absent.csv", "--height-unit", "kg"], ["height_unit", "kg"]),
    ],
)
def test_invalid_input_prints_one_line(cli, arguments, expected_terms):
    result = cli("tape", *arguments)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    for term in expected_terms:
        assert term in result.err
