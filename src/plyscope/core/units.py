"""Length units. User input always states a unit; internally every length is in µm."""

import math
import re
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

from plyscope.core.errors import InputError

_UNIT_NAMES = {
    1e-4: ("å", "angstrom", "angstroms"),
    1e-3: ("nm", "nanometer", "nanometers", "nanometre", "nanometres"),
    1.0: ("um", "μm", "micron", "microns", "micrometer", "micrometers", "micrometre", "micrometres"),
    1e3: ("mm", "millimeter", "millimeters", "millimetre", "millimetres"),
    1e4: ("cm", "centimeter", "centimeters", "centimetre", "centimetres"),
    1e6: ("m", "meter", "meters", "metre", "metres"),
    0.0254: ("uin", "μin", "microinch"),
    25400.0: ("inch", "inches"),
}
_UM_PER_UNIT = {name: factor for factor, names in _UNIT_NAMES.items() for name in names}
_LENGTH_PATTERN = re.compile(r"\s*(\d+[.,]?\d*(?:e[-+]?\d+)?|[.,]\d+)\s*([^\d\s]*)\s*", re.IGNORECASE)


def get_micrometers_per_unit(unit: str) -> float | None:
    """Look up the size of a length unit.

    Parameters
    ----------
    unit
        A symbol or name, in any letter case.

    Returns
    -------
    float or None
        The size in µm, or None if `unit` is not a unit of length.
    """
    return _UM_PER_UNIT.get(unit.strip().casefold())  # casefold also maps the micro sign to mu


def parse_length(text: object) -> float:
    """Parse a positive length with its unit.

    Parameters
    ----------
    text
        A number with a decimal point or comma, followed by a unit.

    Returns
    -------
    float
        The length in µm.

    Raises
    ------
    InputError
        If the unit is missing or unknown, the comma is ambiguous, or the length is not positive and finite.

    Examples
    --------
    >>> parse_length("0,25 mm")
    250.0
    """
    match = _LENGTH_PATTERN.fullmatch(str(text))
    if match is None:
        hint = "Write a number and a unit, as in 8.24um"
        raise InputError(f"{str(text)[:40]!r} is not a length", hint=hint)
    number, unit = match.groups()
    factor = get_micrometers_per_unit(unit)
    if factor is None:
        cause = f"has the unknown unit {unit!r}" if unit else "has no unit"
        raise InputError(f"{text!r} {cause}", hint="Add nm, um, mm or m, as in 8.24um")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", number):
        raise InputError(f"the comma in {text!r} may mark decimals or thousands", hint="Use a decimal point")
    length_um = float(number.replace(",", ".")) * factor
    if not 0 < length_um < math.inf:
        raise InputError(f"a length must be positive and finite (got {text!r})")
    return float(f"{length_um:.12g}")  # so that 0.00824mm equals 8.24um


def format_length(length_um: float) -> str:
    """Format a length so that `parse_length` reads it back.

    Parameters
    ----------
    length_um
        The length in µm.

    Returns
    -------
    str
        Up to 12 significant digits and the unit, as in ``8.24um``.
    """
    return f"{length_um:.12g}um"


# A config field that is written with its unit and holds µm.
Length = Annotated[
    float, BeforeValidator(parse_length, json_schema_input_type=str), PlainSerializer(format_length)
]
