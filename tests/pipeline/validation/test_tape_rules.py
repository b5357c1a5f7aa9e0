import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from plyscope.core.errors import InputError
from plyscope.pipeline.validation.runner import validate_tables
from plyscope.pipeline.validation.tape_rules import RULES, build_tape_tables
from plyscope.tape.config import TrainConfig


@pytest.mark.slow
def test_each_violation_names_its_file_and_rule(tape_dataset, write_specimen):
    heights = np.random.default_rng(1).normal(size=(2, 1, 150))
    heights[0, :, 5::10] = np.nan
    write_specimen("rough/missing_values.csv", heights[0])
    write_specimen("rough/nanometers.csv", heights[1], spacing_um=0.003)
    shutil.copy(tape_dataset / "rough/0.csv", tape_dataset / "smooth/copy.csv")
    (tape_dataset / "smooth/text.csv").write_text("no numbers")
    (tape_dataset / "empty").mkdir()

    with pytest.raises(InputError) as raised:
        validate_tables(build_tape_tables(tape_dataset, TrainConfig()), Path("docs"))

    violations = re.findall(r'^  (\S+) violates the rule "(.*?)"', raised.value.cause, re.MULTILINE)
    assert sorted((Path(path).stem, rule) for path, rule in violations) == [
        ("copy", RULES["copies"]),
        ("empty", RULES["specimens"]),
        ("missing_values", RULES["filled_percent"]),
        ("nanometers", RULES["spacing_um"]),
        ("text", RULES["unreadable"]),
    ]
