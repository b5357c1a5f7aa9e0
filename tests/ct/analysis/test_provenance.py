import json

import pytest

from plyscope.core.errors import InputError
from plyscope.ct.analysis.provenance import Provenance

PREFIX = "plyscope labels = "
UNVERSIONED_FIELDS = {
    "phases": ["background", "void"],
    "model": None,
    "errors": {"void": {"bias": 0.1, "spread": 0.2, "pieces": 20, "slices": 5}},
    "synthetic_scan": True,
    "unlike_training": ["noise"],
    "specimen": "a box",
    "doubtful_percent": 1.5,
    "rim_share": 0.02,
}


def test_header_without_format_version_is_migrated():
    provenance = Provenance.parse_header(f"other = 1\n{PREFIX}{json.dumps(UNVERSIONED_FIELDS)}\nlast = 2")
    domain_shift, ambiguity = provenance.findings
    assert domain_shift.is_unbounded and "noise" in domain_shift.message
    assert (ambiguity.code, ambiguity.max_overestimate_percent) == ("ambiguous_specimen_boundary", 1.5)
    assert Provenance.parse_header(provenance.format_header()) == provenance


def test_header_from_another_program_has_no_provenance():
    assert Provenance.parse_header("ImageJ=1.54f") is None


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [('{"phases": ["back', "JSON"), ('{"phases": []}', "phases"), ('{"format_version": 99}', "99")],
)
def test_invalid_provenance_raises_input_error(content, expected_text):
    with pytest.raises(InputError, match=expected_text) as error:
        Provenance.parse_header(PREFIX + content, "labels.tif")
    assert error.value.source == "labels.tif"
