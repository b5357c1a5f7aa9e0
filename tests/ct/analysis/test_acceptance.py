import pytest

from plyscope.core.errors import InputError
from plyscope.core.ml.bundle import ModelIdentity
from plyscope.ct.analysis.acceptance import (
    apply_limits,
    compute_scan_verdict,
    compute_void_volume_error,
    validate_limits,
)
from plyscope.ct.analysis.provenance import Provenance
from plyscope.ct.analysis.result import PhaseResult, Porosity, Region
from plyscope.ct.config import MeasureConfig
from plyscope.ct.findings import Finding

INTERVAL = {"low_percent": 0.9, "high_percent": 1.1}
PHASES = {
    "void": PhaseResult(
        label=1, fraction_percent=1, **INTERVAL, count=1, mean_volume=1, volume_sd=None, largest_diameter=100
    )
}
POROSITY = Porosity(
    percent=1,
    **INTERVAL,
    limit_percent=2,
    worst_region=Region(porosity_percent=1, start=(0, 0, 0), stop=(1, 1, 1)),
    profiles_percent={},
)
VOXEL_SIZE = (10.0, 5.0, 5.0)
SYNTHETIC_MODEL = ModelIdentity(architecture="unet-compact", version="1", hash="0", synthetic=True)


def create_finding(below=0, above=0, **fields):
    bounds = {"max_overestimate_percent": below, "max_underestimate_percent": above}
    return Finding(code="found", message="", **bounds, **fields)


@pytest.mark.parametrize(
    ("settings", "expected_outcome", "expected_code"),
    [
        ({"max_porosity": 1.1}, "pass", "porosity_within_limit"),
        ({"max_porosity": 0.9}, "review", "porosity_inconclusive"),
        ({"max_porosity": 0.8}, "fail", "porosity_over_limit"),
        ({"max_fraction": {"void": 2}}, "pass", "phase_fraction_within_limit"),
        ({"max_fraction": {"void": 1}}, "review", "phase_fraction_inconclusive"),
        ({"max_fraction": {"void": 0}}, "fail", "phase_fraction_over_limit"),
        ({"max_void": "110um"}, "pass", "largest_void_within_limit"),
        ({"max_void": "109um"}, "review", "largest_void_inconclusive"),
        ({"max_void": "30um"}, "fail", "largest_void_over_limit"),
        ({"max_void": "29um"}, "review", "largest_void_limit_below_resolution"),
    ],
)
def test_apply_limits_gives_outcome_and_reason_code(settings, expected_outcome, expected_code):
    check = apply_limits(MeasureConfig(**settings), POROSITY, PHASES, VOXEL_SIZE)[-1]
    assert (check.outcome, check.reason_code) == (expected_outcome, expected_code)


@pytest.mark.parametrize("voxel_size", [None, (None, 5.0, 5.0)])
def test_void_size_limit_requires_a_complete_voxel_size(voxel_size):
    check = apply_limits(MeasureConfig(max_void="1mm"), POROSITY, PHASES, voxel_size)[-1]
    assert (check.outcome, check.reason_code) == ("review", "largest_void_voxel_size_unknown")


@pytest.mark.parametrize(
    ("fields", "expected_verdict", "expected_codes"),
    [
        ({}, "fail", ["porosity_over_limit"]),
        (
            {"findings": [{"code": "out_of_distribution", "message": ""}]},
            "review",
            ["out_of_distribution", "porosity_over_limit"],
        ),
        ({"model": SYNTHETIC_MODEL}, "review", ["synthetic_model", "porosity_over_limit"]),
        (
            {"model": SYNTHETIC_MODEL, "synthetic_scan": True},
            "fail",
            ["porosity_over_limit", "synthetic_data"],
        ),
        ({"findings": [create_finding(above=3)]}, "fail", ["porosity_over_limit", "found"]),
        ({"findings": [create_finding(above=0.05)]}, "fail", ["porosity_over_limit"]),
        ({"findings": [create_finding(prevents_pass=True)]}, "fail", ["porosity_over_limit", "found"]),
    ],
)
def test_provenance_forces_a_review_or_only_informs(fields, expected_verdict, expected_codes):
    checks = apply_limits(MeasureConfig(max_porosity=0.5), POROSITY, PHASES, VOXEL_SIZE)
    verdict, reasons = compute_scan_verdict(checks, Provenance(phases=["background", "void"], **fields), 9)
    assert (verdict, [reason.code for reason in reasons]) == (expected_verdict, expected_codes)


@pytest.mark.parametrize(
    "settings", [{"max_porosity": 2}, {"max_void": "1mm"}, {"max_fraction": {"void": 1}}]
)
def test_validate_limits_rejects_a_limit_on_a_missing_phase(settings):
    (key,) = settings
    validate_limits(MeasureConfig(), ["background", "crack"])
    with pytest.raises(InputError, match=f"{key}.*crack"):
        validate_limits(MeasureConfig(**settings), ["background", "crack"])


def test_finding_can_prevent_a_pass_and_one_slice_is_stated():
    checks = apply_limits(MeasureConfig(), POROSITY, PHASES, VOXEL_SIZE)
    provenance = Provenance(phases=["background", "void"], findings=[create_finding(prevents_pass=True)])
    verdict, reasons = compute_scan_verdict(checks, provenance, 1)
    assert (verdict, [reason.code for reason in reasons]) == (
        "review",
        ["found", "porosity_within_limit", "single_section"],
    )


@pytest.mark.parametrize(
    ("finding", "limit", "expected_outcome"),
    [  # the largest void, of 100 µm, has 2,094 voxels; one of 200 µm would have 16,755
        (create_finding(above=50, largest_voxel_count=15_000), "210um", "pass"),
        (create_finding(above=50, largest_voxel_count=18_000), "210um", "review"),
        (create_finding(below=50, largest_voxel_count=1000), "50um", "fail"),
        (create_finding(below=50, largest_voxel_count=2000), "50um", "review"),
    ],
)
def test_void_size_limit_covers_both_readings(finding, limit, expected_outcome):
    error = compute_void_volume_error([finding], 10**6)
    checks = apply_limits(
        MeasureConfig(max_void=limit), POROSITY, PHASES, VOXEL_SIZE, void_volume_error=error
    )
    assert checks[-1].outcome == expected_outcome
