"""Volume fractions of the phases, with their 95% intervals."""

from plyscope.ct.analysis.axis_profiles import AxisProfiles
from plyscope.ct.analysis.particles import Particles
from plyscope.ct.analysis.provenance import PieceCounts, Provenance
from plyscope.ct.analysis.result import Fraction, PhaseResult, PieceResult, Porosity
from plyscope.ct.findings import AMBIGUOUS_SPECIMEN_CODE
from plyscope.ct.metrics.error_model import POROSITY_KEY
from plyscope.ct.phases import is_porous


def summarize_phases(
    profiles: AxisProfiles, particles: Particles, provenance: Provenance
) -> dict[str, PhaseResult]:
    """Compute the volume fraction and the particle statistics of each phase.

    Parameters
    ----------
    profiles, particles
        The measurements of a label volume that has at least one specimen voxel.
    provenance
        The phase names and the sources of uncertainty.

    Returns
    -------
    dict
        The result of each phase but the background, by name.
    """
    totals = profiles.phase_totals
    results = {}
    for label, name in enumerate(provenance.phases[1:], 1):
        percent, phase_particles = 100 * totals[label] / totals.sum(), particles.select_phase(label)
        low, high = compute_fraction_interval(name, percent, provenance)
        volumes = phase_particles.volume
        results[name] = PhaseResult(
            label=label,
            fraction_percent=percent,
            low_percent=low,
            high_percent=high,
            count=len(volumes),
            mean_volume=volumes.mean() if len(volumes) else None,
            volume_sd=volumes.std(ddof=1) if len(volumes) > 1 else None,
            largest_diameter=phase_particles[:1].equivalent_diameter[0] if len(volumes) else None,
        )
    return results


def summarize_porosity(
    profiles: AxisProfiles, provenance: Provenance, limit_percent: float
) -> Porosity | None:
    """Compute the combined fraction of the porous phases, in total and along each axis.

    Parameters
    ----------
    profiles
        The voxel counts of a label volume that has at least one specimen voxel.
    provenance
        The sources of uncertainty.
    limit_percent
        The acceptance limit to record.

    Returns
    -------
    Porosity or None
        None if no phase is porous.
    """
    if not profiles.porous_labels:
        return None
    totals = profiles.phase_totals
    percent = 100 * totals[profiles.porous_labels].sum() / totals.sum()
    low, high = compute_fraction_interval(POROSITY_KEY, percent, provenance)
    profiles_percent = {}
    for axis, counts in zip("zyx", profiles.counts, strict=True):
        porous_counts, specimen_counts = counts[:, profiles.porous_labels].sum(axis=1), counts.sum(axis=1)
        profiles_percent[axis] = [
            round(100 * porous_count / specimen_count, 4) if specimen_count else None
            for porous_count, specimen_count in zip(
                porous_counts.tolist(), specimen_counts.tolist(), strict=True
            )
        ]
    return Porosity(
        percent=percent,
        low_percent=low,
        high_percent=high,
        ambiguous_percent=sum(
            finding.max_effect_percent
            for finding in provenance.findings
            if finding.code == AMBIGUOUS_SPECIMEN_CODE
        ),
        limit_percent=limit_percent,
        worst_region=profiles.worst_region,
        profiles_percent=profiles_percent,
    )


def summarize_pieces(provenance: Provenance) -> list[PieceResult]:
    """Compute the fractions of each separate piece.

    Parameters
    ----------
    provenance
        The voxel counts of the pieces, and the sources of uncertainty.

    Returns
    -------
    list of PieceResult
        In the order of the provenance.
    """
    return [
        PieceResult(
            start=piece.start,
            stop=piece.stop,
            specimen_voxels=sum(piece.voxel_counts),
            porosity=_measure_piece(POROSITY_KEY, piece, provenance)
            if any(map(is_porous, provenance.phases))
            else None,
            phases={name: _measure_piece(name, piece, provenance) for name in provenance.phases[1:]},
        )
        for piece in provenance.pieces
    ]


def compute_fraction_interval(name: str, percent: float, provenance: Provenance) -> tuple[float, float]:
    """Compute the 95% interval of a fraction of the whole specimen. It covers each reading of the findings.

    Parameters
    ----------
    name
        A phase name, or `POROSITY_KEY`.
    percent
        The measured fraction.
    provenance
        The sources of uncertainty.

    Returns
    -------
    low, high
        The bounds in percent, which include `percent`.

    Examples
    --------
    >>> provenance = Provenance(phases=["background", "void"], rim_fraction=0.25)
    >>> compute_fraction_interval("void", 4.0, provenance)
    (3.0, 5.0)
    """
    low, high = _compute_interval(name, percent, provenance)
    if provenance.pieces and not provenance.are_pieces_stated:
        # All but the largest piece may be a holder.
        low = min(low, _measure_piece(name, provenance.pieces[0], provenance).low_percent)
    return low, high


def _measure_piece(name: str, piece: PieceCounts, provenance: Provenance) -> Fraction:
    voxel_count = sum(piece.voxel_counts)
    phase_count = sum(
        count
        for phase, count in zip(provenance.phases, piece.voxel_counts, strict=False)
        if phase == name or (name == POROSITY_KEY and is_porous(phase))
    )
    percent, total_count = (
        100 * phase_count / voxel_count,
        sum(sum(other.voxel_counts) for other in provenance.pieces),
    )
    low, high = _compute_interval(
        name, percent, provenance, voxel_count / total_count if provenance.are_pieces_stated else 1
    )
    return Fraction(percent=percent, low_percent=low, high_percent=high)


def _compute_interval(
    name: str, percent: float, provenance: Provenance, volume_fraction: float = 1.0
) -> tuple[float, float]:
    """Compute the interval for a `volume_fraction` of the specimen, in which every finding may lie."""
    if provenance.is_model_invalid:
        return 0.0, 100.0
    low = high = percent
    if error_model := provenance.error_models.get(name):
        low, high = error_model.compute_interval(percent)
    # The phase's true fraction in the rim may be anything from zero to twice the measured one.
    low, high = low * (1 - provenance.rim_fraction), high * (1 + provenance.rim_fraction)
    low -= sum(finding.max_overestimate_percent for finding in provenance.findings) / volume_fraction
    high += sum(finding.max_underestimate_percent for finding in provenance.findings) / volume_fraction
    return min(max(low, 0.0), percent), max(min(high, 100.0), percent)
