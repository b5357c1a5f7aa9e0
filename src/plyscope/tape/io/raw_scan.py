"""The uncalibrated output of every reader, and its conversion to µm. Units are never inferred."""

import math
from dataclasses import dataclass, field

import numpy as np

from plyscope.core.errors import InputError
from plyscope.core.units import get_micrometers_per_unit
from plyscope.tape.config import Axis, ReadConfig
from plyscope.tape.profiles import Profiles, check_point_count, make_profiles
from plyscope.tape.types import FloatArray

_SPACING_TOLERANCE = 0.01
_CONFLICT_HINT = "Remove the flag, or correct the file"


@dataclass
class RawScan:
    """Heights on a uniform grid, in the file's units. None marks metadata that the file does not state.

    Attributes
    ----------
    heights
        Shape (profiles, points), with NaN for missing points.
    height_units
        The unit of each profile.
    spacing, position_unit
        The distance between points, and its unit.
    source, names, notes, areal, synthetic
        Passed to `make_profiles`.
    """

    source: str
    heights: FloatArray
    height_units: list[str | None]
    spacing: float | None
    position_unit: str | None
    names: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    areal: bool = False
    synthetic: bool = False


def split_height_map(heights: FloatArray, axis: Axis | None) -> tuple[FloatArray, list[str], str]:
    """Split an areal scan into profiles.

    Parameters
    ----------
    heights
        Shape (x, y).
    axis
        The axis along which the profiles run. None means x.

    Returns
    -------
    lines : ndarray
        Shape (profiles, points).
    names : list of str
        The name of each profile.
    note : str
        A message for the operator on the chosen axis.
    """
    profile_axis, other_axis = ("y", "x") if axis == "y" else ("x", "y")
    lines = heights if profile_axis == "y" else heights.T
    note = (
        f"The areal scan is cut into lines along {profile_axis}; --axis {other_axis} cuts it the other way."
    )
    return lines, [f"{other_axis} {index}" for index in range(len(lines))], note


def calibrate_scan(scan: RawScan, config: ReadConfig, max_points: int) -> Profiles:
    """Complete a scan's units and spacing from the settings, and convert it to µm.

    Parameters
    ----------
    scan
        The output of a reader.
    config
        The units and spacing that the user specified.
    max_points
        The limit on the number of points.

    Returns
    -------
    Profiles
        The validated profiles.

    Raises
    ------
    InputError
        If a unit or the spacing is unknown, or `config` contradicts the file.
    """
    check_point_count(scan.heights.size, max_points, scan.source)
    position_unit = _resolve_unit(scan.position_unit, config.position_unit, "position", scan.source)
    height_units = {
        file_unit: _resolve_unit(file_unit, config.height_unit, "height", scan.source)
        for file_unit in dict.fromkeys(scan.height_units)
    }
    file_spacing_um = scan.spacing * _get_scale(position_unit) if scan.spacing and position_unit else None
    spacing_um = file_spacing_um or config.spacing

    required_flags = {}
    if None in height_units.values():
        required_flags["height unit"] = "--height-unit (as in um)"
    if spacing_um is None and scan.spacing:
        required_flags["position unit"] = "--position-unit (as in mm) or --spacing (as in 3um)"
    elif spacing_um is None:
        required_flags["spacing"] = "--spacing (as in 3um)"
    if required_flags or spacing_um is None:
        cause = f"states no {' and no '.join(required_flags)}"
        raise InputError(cause, scan.source, f"Specify {', and '.join(required_flags.values())}")
    if config.spacing and not math.isclose(spacing_um, config.spacing, rel_tol=_SPACING_TOLERANCE):
        cause = f"has a spacing of {spacing_um:g} µm, but --spacing is {config.spacing:g} µm"
        raise InputError(cause, scan.source, _CONFLICT_HINT)

    height_description = " and ".join(
        f"{unit} ({_describe_origin(file_unit)})" for file_unit, unit in height_units.items()
    )
    position_description = (
        f"positions in {position_unit} ({_describe_origin(scan.position_unit)})"
        if file_spacing_um
        else f"spacing {spacing_um:g} µm (as given)"
    )
    scales = np.array([_get_scale(height_units[file_unit]) for file_unit in scan.height_units])
    return make_profiles(
        np.multiply(scan.heights, scales[:, None], order="C"),
        spacing_um,
        names=scan.names,
        source=scan.source.encode(errors="replace").decode(),  # a path may hold surrogates; JSON may not
        units=f"heights in {height_description}, {position_description}",
        notes=scan.notes,
        synthetic=scan.synthetic,
        areal=scan.areal,
    )


def _get_scale(unit: str | None) -> float:
    return get_micrometers_per_unit(unit or "") or math.nan


def _describe_origin(file_unit: str | None) -> str:
    return "from the file" if file_unit else "as given"


def _resolve_unit(file_unit: str | None, flag_unit: str | None, quantity: str, source: str) -> str | None:
    if file_unit and flag_unit and get_micrometers_per_unit(file_unit) != get_micrometers_per_unit(flag_unit):
        cause = f"has {quantity}s in {file_unit}, but --{quantity}-unit is {flag_unit}"
        raise InputError(cause, source, _CONFLICT_HINT)
    unit = file_unit or flag_unit
    return "µm" if unit and get_micrometers_per_unit(unit) == 1 else unit
