"""Acceptance limits, and the other reasons behind a verdict."""

import math
from collections.abc import Sequence

from plyscope.core.errors import InputError, make_unknown_name_error
from plyscope.core.verdict import Check, Reason, Verdict, compare_to_limit, compute_verdict
from plyscope.ct.analysis.provenance import Provenance
from plyscope.ct.analysis.result import Fraction, PhaseResult, PieceResult, Porosity
from plyscope.ct.config import MeasureConfig
from plyscope.ct.findings import Finding
from plyscope.ct.phases import is_porous, is_void
from plyscope.ct.types import VoxelSize
from plyscope.ct.volume import get_complete_voxel_size

MIN_RESOLVED_DIAMETER_VOXELS = 3  # smaller voids are not detected reliably
_USER_ORIGIN = "set by the user"
_DEFAULT_ORIGIN = "the default, a usual aerospace limit for cured parts; a sound uncured lay-up has far more"
_OUTCOME_PHRASES = {"pass": "is within", "fail": "is over", "review": "cannot be distinguished from"}
_OUTCOME_CODE_SUFFIXES = {"pass": "within_limit", "fail": "over_limit", "review": "inconclusive"}


def validate_limits(config: MeasureConfig, phases: Sequence[str]) -> None:
    """Reject limits that would be ignored. Call this before the scan is processed.

    Parameters
    ----------
    config
        The limits.
    phases
        The phase names by label, starting with the background.

    Raises
    ------
    InputError
        If a limit refers to a phase that is not in `phases`.
    """
    for name in config.max_fraction:
        if name not in phases[1:]:
            raise make_unknown_name_error("phase in max_fraction:", name, phases[1:])
    phase_list = ", ".join(phases[1:])
    if config.max_void and not any(map(is_void, phases)):
        raise InputError(f"max_void is set, but no phase is named void (phases: {phase_list})")
    if "max_porosity" in config.model_fields_set and not any(map(is_porous, phases)):
        cause = f"max_porosity is set, but no phase is named void or dry (phases: {phase_list})"
        raise InputError(cause, hint="Use --max-fraction")


def apply_limits(
    config: MeasureConfig,
    porosity: Porosity | None,
    phases: dict[str, PhaseResult],
    voxel_size: VoxelSize | None,
    *,
    pieces: Sequence[PieceResult] = (),
    are_pieces_stated: bool = False,
    void_volume_error: tuple[float, float] = (0.0, 0.0),
) -> list[Check]:
    """Compare the measurements with each limit.

    Parameters
    ----------
    config
        The limits, which must have passed `validate_limits`.
    porosity
        The measured porosity, or None if no phase is porous.
    phases
        The measurements by phase name.
    voxel_size
        (z, y, x) in µm, if known.
    pieces
        The pieces that must each meet the limits on fractions too.
    are_pieces_stated
        If False, a piece may be a fragment or a holder, so it can force a review but not a ``fail``.
    void_volume_error
        The result of `compute_void_volume_error`.

    Returns
    -------
    list of Check
        The checks of the porosity, of each entry of ``max_fraction`` and of the largest void, as far as
        they apply.
    """
    fractions = {
        name: Fraction(
            percent=phase.fraction_percent, low_percent=phase.low_percent, high_percent=phase.high_percent
        )
        for name, phase in phases.items()
    }
    checks = _check_fractions(config, "", porosity, fractions)
    for number, piece in enumerate(pieces, 1):
        for check in _check_fractions(config, f" of piece {number}", piece.porosity, piece.phases):
            if are_pieces_stated:
                checks.append(check)
            elif check.outcome == "fail" or (check.outcome == "review" and number > 1):
                reason = f"{check.reason} To judge each piece as a part, give --pieces {len(pieces)}."
                update = {"outcome": "review", "reason": reason, "reason_code": "piece_inconclusive"}
                checks.append(check.model_copy(update=update))
    if config.max_void:
        diameter = max(phases[name].largest_diameter or 0.0 for name in filter(is_void, phases))
        checks.append(_check_largest_void(diameter, config.max_void, voxel_size, void_volume_error))
    return checks


def compute_void_volume_error(findings: Sequence[Finding], specimen_voxel_count: int) -> tuple[float, float]:
    """Bound what the findings can have done to the largest void.

    Parameters
    ----------
    findings
        The scan's findings.
    specimen_voxel_count
        The specimen's volume.

    Returns
    -------
    false_voxel_count, hidden_voxel_count
        How many of its voxels may not be void, and the volume of the largest void that may be missing.
    """
    false_counts, hidden_counts = [0.0], [0.0]
    for finding in findings:
        largest_count = finding.largest_voxel_count or math.inf
        false_counts.append(min(finding.max_overestimate_percent / 100 * specimen_voxel_count, largest_count))
        hidden_counts.append(
            min(finding.max_underestimate_percent / 100 * specimen_voxel_count, largest_count)
        )
    return sum(false_counts), max(hidden_counts)


def compute_scan_verdict(
    checks: Sequence[Check], provenance: Provenance, slice_count: int
) -> tuple[Verdict, list[Reason]]:
    """Combine the limit checks with what is known about the reliability of the labels.

    Parameters
    ----------
    checks
        The result of `apply_limits`.
    provenance
        The origin of the labels.
    slice_count
        The number of slices that hold specimen.

    Returns
    -------
    verdict
        ``"pass"``, ``"fail"`` or ``"review"``.
    reasons
        The reasons that force a review, then those of the checks, then those that only inform.
    """
    review_reasons: list[Reason] = []
    informative_reasons: list[Reason] = []
    outcomes = {check.outcome for check in checks}
    is_inconclusive = "review" in outcomes and "fail" not in outcomes
    for finding in sorted(
        provenance.findings, key=lambda finding: (not finding.is_unbounded, -finding.max_effect_percent)
    ):
        reason = Reason(finding.code, finding.message)
        if (
            finding.is_unbounded
            or (finding.prevents_pass and "fail" not in outcomes)
            or (is_inconclusive and finding.max_effect_percent and not finding.is_minor)
        ):
            review_reasons.append(reason)
        elif not finding.is_minor:
            informative_reasons.append(reason)
    if slice_count == 1:
        message = "The verdict covers one section only, and says nothing about the rest of the part."
        informative_reasons.insert(0, Reason("single_section", message))
    prefix = "The model was trained on the synthetic sample"
    if provenance.is_model_invalid:
        message = f"{prefix}, and is not valid for a real scan. Train a model on your own patches."
        review_reasons.insert(0, Reason("synthetic_model", message))
    elif provenance.model and provenance.model.synthetic:
        informative_reasons.append(Reason("synthetic_data", f"{prefix}, and this scan is synthetic too."))
    verdict, reasons = compute_verdict(checks, review_reasons)
    return verdict, reasons + informative_reasons


def _check_fractions(
    config: MeasureConfig, suffix: str, porosity: Fraction | None, phases: dict[str, Fraction]
) -> list[Check]:
    checks = []
    if porosity:
        origin = _USER_ORIGIN if "max_porosity" in config.model_fields_set else _DEFAULT_ORIGIN
        name = f"Porosity ({' + '.join(filter(is_porous, phases))}){suffix}"
        checks.append(_check_fraction("porosity", name, porosity, config.max_porosity, origin))
    for name, limit in config.max_fraction.items():
        checks.append(
            _check_fraction("phase_fraction", f"Phase {name}{suffix}", phases[name], limit, _USER_ORIGIN)
        )
    return checks


def _check_fraction(code_prefix: str, name: str, fraction: Fraction, limit: float, origin: str) -> Check:
    low, high = fraction.low_percent, fraction.high_percent
    outcome, measured = compare_to_limit(low, high, limit), f"{fraction.percent:.2f}%"
    if (low, high) == (0, 100):
        measured += " (not reliable)"
    elif low < high:
        measured += f" (95% interval {low:.2f} to {high:.2f}%)"
    return Check(
        name=name,
        measured=measured,
        limit=f"{limit:g}%",
        origin=origin,
        outcome=outcome,
        reason=f"{name}, {measured}, {_OUTCOME_PHRASES[outcome]} the limit of {limit:g}%.",
        reason_code=f"{code_prefix}_{_OUTCOME_CODE_SUFFIXES[outcome]}",
    )


def _check_largest_void(
    diameter: float, limit_um: float, voxel_size: VoxelSize | None, volume_error: tuple[float, float]
) -> Check:
    spacing = get_complete_voxel_size(voxel_size)
    measured = f"{diameter:.0f} µm" if spacing else f"{diameter:.1f} voxels"
    limit = f"{limit_um:g} µm"
    outcome: Verdict = "review"
    if spacing is None:
        code = "largest_void_voxel_size_unknown"
        message = f"The largest void cannot be compared with {limit} without a voxel size on all three axes."
    elif limit_um < (resolution_um := MIN_RESOLVED_DIAMETER_VOXELS * max(spacing)):
        code = "largest_void_limit_below_resolution"
        message = f"The limit of {limit} is below the smallest void resolved, {resolution_um:.3g} µm."
    else:
        false_cube, hidden_cube = (6 / math.pi * count * math.prod(spacing) for count in volume_error)
        low, high = math.cbrt(diameter**3 - false_cube), max(diameter, math.cbrt(hidden_cube))
        outcome = compare_to_limit(low - max(spacing), high + max(spacing), limit_um)
        code = f"largest_void_{_OUTCOME_CODE_SUFFIXES[outcome]}"
        subject = f"The largest void in the scan, {measured} ± one voxel,"
        message = f"{subject} {_OUTCOME_PHRASES[outcome]} the limit of {limit}."
    return Check(
        name="Largest void's equivalent diameter",
        measured=measured,
        limit=limit,
        origin=_USER_ORIGIN,
        outcome=outcome,
        reason=message,
        reason_code=code,
    )
