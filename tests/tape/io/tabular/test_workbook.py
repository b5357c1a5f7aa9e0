import numpy as np
import openpyxl
import pytest

from plyscope import tape
from plyscope.core.errors import InputError
from plyscope.tape.config import ReadConfig

HEIGHTS = np.random.default_rng(0).normal(0, 1.3, 80).round(3)


@pytest.fixture
def workbook():
    workbook = openpyxl.Workbook()
    data_rows = [[None, 3 * index / 1e3, height] for index, height in enumerate(HEIGHTS)]
    for row in [["Roll 7"], [], [None, "x", "z"], [None, "mm", "µm"], *data_rows]:
        workbook.active.append(row)
    return workbook


def test_table_below_title_and_unit_row_is_read(workbook, tmp_path):
    workbook.save(tmp_path / "profile.xlsx")
    assert tape.read_profiles(tmp_path / "profile.xlsx").lines[0] == pytest.approx(HEIGHTS)


def test_several_tables_require_sheet_setting(workbook, tmp_path):
    path = tmp_path / "profile.xlsx"
    workbook.copy_worksheet(workbook.active).title = "Other"
    workbook.save(path)
    with pytest.raises(InputError, match=r"--sheet.*Sheet, Other") as error_info:
        tape.read_profiles(path)
    assert error_info.value.source == path
    assert tape.read_profiles(path, ReadConfig(sheet="other")).spacing_um == 3


def test_corrupted_workbook_raises_only_input_error(workbook, tmp_path, count_rejected_corruptions):
    workbook.save(tmp_path / "profile.xlsx")
    assert count_rejected_corruptions(tmp_path / "profile.xlsx") > 20
