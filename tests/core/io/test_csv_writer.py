import csv

import numpy as np

from plyscope.core.io.csv_writer import write_csv, write_csv_columns


def read_rows(path):
    return list(csv.reader(path.read_text().splitlines()))


def test_write_csv_escapes_formulas_but_not_negative_numbers(tmp_path):
    write_csv(tmp_path / "table.csv", ["name", "value"], [["=1+1", -2.5], [" @cmd", None]])
    assert read_rows(tmp_path / "table.csv")[1:] == [["'=1+1", "-2.5"], ["' @cmd", ""]]


def test_write_csv_columns_writes_every_chunk(tmp_path):
    chunks = ({"n": values, "half": values / 2} for values in np.array_split(np.arange(50_000), 3))
    write_csv_columns(tmp_path / "table.csv", chunks)
    assert read_rows(tmp_path / "table.csv")[::25_000] == [
        ["n", "half"],
        ["24999", "12499.5"],
        ["49999", "24999.5"],
    ]
