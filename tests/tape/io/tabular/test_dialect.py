import subprocess
import sys

import pytest

from plyscope.tape.io.tabular.dialect import Dialect, detect_dialect


@pytest.mark.parametrize(
    ("template", "delimiter", "decimal_mark"),
    [
        ("{i}.5,-1.25", ",", "."),
        ("{i}.5, -1.25", ",", "."),
        ("{i},125", ",", "."),
        ("{i},5;-1,25", ";", ","),
        ("1 00{i},5;2,25", ";", ","),
        ("{i},5e-3\t1,25e-3", "\t", ","),
        ("{i}.5 | 1.25", "|", "."),
        ("  {i},5    1,25", None, ","),
        ("1,2{i}", ";", ","),
        # Several candidates, which CleverCSV scores.
        ("{i}.5,\t1.25", ",", "."),
        ("{i},5;\t1,25", ";", ","),
        ("{i}.5,1.25,a;b;c;d", ",", "."),
        ("{i},5;1,25;a,b,c,d", ";", ","),
        ('{i}.5,1.25,"7;8;9"', ",", "."),
        ("{i}.5\t1.25\ta|b;\0", "\t", "."),
        ("{i},5;1,25;1, 2, 3, 4", ";", ","),
    ],
)
def test_detect_dialect(template, delimiter, decimal_mark):
    lines = [template.format(i=index) for index in range(10)]
    assert detect_dialect(lines, "profile.csv") == Dialect(delimiter, decimal_mark)


def test_preamble_does_not_determine_delimiter():
    lines = ["Roll 7; left edge; shift 2; operator 3"] * 12 + [f"{index}.5,1.25" for index in range(10)]
    assert detect_dialect(lines, "profile.csv").delimiter == ","


@pytest.mark.integration
def test_single_candidate_does_not_import_clevercsv():
    code = (
        "import sys; from plyscope.tape.io.tabular.dialect import detect_dialect;"
        "detect_dialect(['0,5;1,5', '1,0;2,5'], 'profile.csv'); sys.exit('clevercsv' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
