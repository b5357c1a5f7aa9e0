"""Conventions of the source tree that neither ruff nor import-linter checks."""

from collections import Counter
from pathlib import Path

import plyscope

SOURCE_ROOT = Path(plyscope.__file__).parent
TEST_ROOT = Path(__file__).parent
MAX_MODULES_PER_DIRECTORY = 15


def test_no_package_has_too_many_modules():
    module_counts = Counter(path.parent for path in SOURCE_ROOT.rglob("*.py"))
    assert max(module_counts.values()) <= MAX_MODULES_PER_DIRECTORY, module_counts.most_common(1)


def test_test_directories_mirror_the_packages():
    directories = {path.parent.relative_to(TEST_ROOT) for path in TEST_ROOT.rglob("test_*.py")}
    assert {path for path in directories if not (SOURCE_ROOT / path).is_dir()} == {Path("compatibility")}
