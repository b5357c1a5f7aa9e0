import numpy as np
import pytest

from plyscope import __version__, tape
from plyscope.core.errors import InputError
from plyscope.tape.config import ContactConfig

UNFILTERED = ContactConfig(filter=False)


def test_smoothing_repeats_end_values_and_pads_with_one():
    (result,) = tape.contact(tape.make_profiles([[0, 0, 0.3, 0]], 3), UNFILTERED)
    assert result.dic == pytest.approx([0.35, 0.5, 0.65, 0.8] + [1] * 348)
    assert result.model_dump()["plyscope_version"] == __version__


@pytest.mark.parametrize(("peak_um", "expected_step_count"), [(35, 352), (1000, 9993)])
def test_high_peak_extends_curve(peak_um, expected_step_count):
    heights = np.zeros(1000)
    heights[400] = peak_um
    (result,) = tape.contact(tape.make_profiles([heights], 3), UNFILTERED)
    assert len(result.dic) == expected_step_count
    assert result.dic[-1] == 1


@pytest.mark.parametrize("factor", [1e3, 1e6])
def test_wrong_height_unit_is_rejected(tape_data, factor):
    with pytest.raises(InputError, match="height unit") as error_info:
        tape.contact(tape.make_profiles(tape_data.windows.roughness[:5] * factor / 4, 3, source="trace.csv"))
    assert error_info.value.source == "trace.csv"


def test_step_limit_is_enforced():
    with pytest.raises(InputError, match="30,000 steps"):
        tape.contact(tape.make_profiles([[0] * 50 + [1e6] + [0] * 50], 3), UNFILTERED)


def test_results_preserve_order_across_blocks_and_lengths():
    rng = np.random.default_rng(0)
    lines = [rng.normal(size=length) for length in [150_000, 300, 150_000, 500, 300]]
    expected = [tape.contact(tape.make_profiles([line], 3))[0].dic for line in lines]
    assert [result.dic for result in tape.contact(tape.make_profiles(lines, 3))] == expected
