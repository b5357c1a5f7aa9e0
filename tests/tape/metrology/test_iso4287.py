import math

import numpy as np
import pytest

from plyscope import __version__, tape
from plyscope.core.errors import InputError
from plyscope.tape.config import FilterConfig

POSITIONS = np.arange(10_000) * 0.5


def test_parameters_of_sine_match_analytic_values():
    (result,) = tape.roughness(tape.make_profiles([2 * np.cos(2 * np.pi * POSITIONS / 25)], 0.5))
    expected = {"Ra": 4 / math.pi, "Rq": math.sqrt(2), "Rz": 4, "Rp": 2, "Rku": 1.5, "RSm": 25}
    expected |= {"Pa": 4 / math.pi, "Pt": 4, "Pku": 1.5, "Rdq": math.sqrt(2) * 2 * math.pi / 25}
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, rel=0.005)
    assert result.Rsk == pytest.approx(0, abs=0.005)
    assert result.sampling_lengths == 20
    assert result.model_dump()["plyscope_version"] == __version__


def test_offset_is_removed_without_filter():
    (result,) = tape.roughness(tape.make_profiles([50 + np.sin(POSITIONS)], 0.5), FilterConfig(filter=False))
    assert result.Ra == pytest.approx(2 / math.pi, rel=0.005)


def test_flat_profile_has_undefined_shape_parameters():
    (result,) = tape.roughness(tape.make_profiles([0.1 * POSITIONS], 0.5))
    assert result.Ra < 1e-9
    assert (result.Rsk, result.Pku, result.RSm) == (None, None, None)


def test_cutoff_near_spacing_is_rejected():
    with pytest.raises(InputError, match=r"250 µm.*100 µm.*--cutoff") as error_info:
        tape.roughness(tape.make_profiles([np.sin(POSITIONS)], 100, source="trace.csv"))
    assert error_info.value.source == "trace.csv"


def test_primary_parameters_match_npl_reference(real_data):
    (result,) = tape.roughness(tape.read_profiles(real_data / "tape/profiles/npl_edm.csv"))
    assert (result.points, result.spacing_um) == (22401, 0.25)
    expected = {"Pa": 0.46434, "Pq": 0.55994, "Psk": -0.13265, "Pku": 2.36461, "Pt": 2.8623}
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, abs=6e-6)


def test_roughness_parameters_match_mitutoyo_export(real_data):
    profiles = tape.read_profiles(real_data / "tape/profiles/mitutoyo_2_mock.xlsx")
    (result,) = tape.roughness(profiles, FilterConfig(filter=False, cutoff="2.5mm"))
    expected = {"Ra": 3.308, "Rq": 3.959, "Rz": 18.485, "Rsk": -0.144, "Rku": 2.463}
    expected |= {"Rp": 8.244, "Rv": 10.240, "Rt": 22.233, "Rz1max": 22.062, "Rdq": 0.157}
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, abs=5e-4)
