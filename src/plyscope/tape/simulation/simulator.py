"""Contact simulation for sets of profiles: plausibility checks, parallel execution and results."""

from collections.abc import Sequence

import numpy as np

from plyscope import __version__
from plyscope.core.errors import InputError
from plyscope.tape.config import ContactConfig
from plyscope.tape.metrology.filters import extract_roughness
from plyscope.tape.parallel import map_profile_blocks
from plyscope.tape.profiles import ProfileResult, Profiles, attach_error_source
from plyscope.tape.simulation.automaton import MAX_STEPS, simulate_dic_curves
from plyscope.tape.simulation.dic_curves import compute_travel_steps, key_by_contact_level, round_to_list
from plyscope.tape.types import FloatArray

_MAX_SLOPE = 10.0  # 84°
_MAX_TOTAL_STEPS = 30_000_000


class Contact(ProfileResult):
    """The simulated contact between one profile and a descending plate.

    Attributes
    ----------
    step_um
        The plate travel per step.
    travel_um
        The travel from the highest peak to each contact level, keyed by percent.
    dic
        The fraction of the profile in contact after each number of steps.
    """

    step_um: float
    travel_um: dict[str, float]
    dic: list[float]
    plyscope_version: str = __version__


def contact(profiles: Profiles, config: ContactConfig | None = None) -> list[Contact]:
    """Filter each profile, and simulate its degree of intimate contact (DIC).

    Parameters
    ----------
    profiles
        The profiles.
    config
        The filter settings and the cell height.

    Returns
    -------
    list of Contact
        One result per profile.

    Raises
    ------
    InputError
        If the cut-off is too short for the spacing, or `simulate_profiles` rejects the heights.
    """
    settings = config or ContactConfig()
    spacing_um, step_um = profiles.spacing_um, settings.cell_height
    with attach_error_source(profiles):
        roughness_um = map_profile_blocks(
            lambda block: extract_roughness(block, spacing_um, settings), profiles.lines
        )
        curves = simulate_profiles(roughness_um, spacing_um, step_um)
    return [
        Contact(
            **profiles.get_result_fields(index),
            notes=profiles.notes,
            step_um=step_um,
            travel_um=key_by_contact_level(compute_travel_steps(curve) * step_um),
            dic=round_to_list(curve),
        )
        for index, curve in enumerate(curves)
    ]


def simulate_profiles(
    roughness_um: Sequence[FloatArray] | FloatArray, spacing_um: float, cell_height_um: float
) -> list[FloatArray]:
    """Run the automaton on all cores, after rejecting heights that indicate a wrong unit.

    Parameters
    ----------
    roughness_um
        Filtered profiles, each of shape (points,). Their lengths may differ.
    spacing_um
        The distance between points.
    cell_height_um
        The cell height εz, which is the plate travel per step.

    Returns
    -------
    list of ndarray
        The smoothed DIC curve of each profile.

    Raises
    ------
    InputError
        If most slopes of a profile exceed 84°, or one profile or all together need too many steps.
    """

    def measure_block(block: FloatArray) -> FloatArray:
        steep_fractions = np.mean(np.abs(np.diff(block)) > _MAX_SLOPE * spacing_um, axis=1)
        return np.column_stack([steep_fractions, (block.max(axis=1) - block.mean(axis=1)) / cell_height_um])

    steep_fractions, step_counts = np.array(map_profile_blocks(measure_block, roughness_um)).T
    hint = "Check the height unit and the spacing"
    if steep_fractions.max() > 0.5:
        cause = (
            f"{steep_fractions.max():.0%} of a profile's slopes exceed 84° (limit 50%), "
            "which no instrument can measure"
        )
        raise InputError(cause, hint=hint)
    total_steps = np.minimum(step_counts, MAX_STEPS).sum()
    if total_steps > _MAX_TOTAL_STEPS:
        cause = (
            f"the {len(step_counts):,} profiles need {total_steps:,.0f} steps in total "
            f"(limit {_MAX_TOTAL_STEPS:,})"
        )
        raise InputError(cause, hint=f"{hint}, or split the file")
    return map_profile_blocks(lambda block: simulate_dic_curves(block, cell_height_um), roughness_um)
