"""The phases of a dataset, and the mask values or colours that encode them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import yaml

from plyscope.core.errors import InputError, wrap_read_errors
from plyscope.core.io.text import read_text_file

BACKGROUND = "background"
DEFAULT_PHASES = {BACKGROUND: 0, "void": 1, "dry": 2}
MAX_PHASES = 32  # with the background
_FORMAT_HINT = 'Write one line per phase, as in `void: 1` or `void: "#0000ff"`'
# PyYAML passes on the errors of its scalar constructors, as for the date 2020-13-01 or `!!bool x`.
_YAML_ERRORS = (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError)


def _contains_word(name: str, word_pattern: str) -> bool:
    return re.search(rf"(?<![a-z])({word_pattern})(?![a-z])", name) is not None


def is_void(name: str) -> bool:
    """Test whether a phase is a void phase.

    Plurals, compounds and synonyms match, so that a spelling cannot drop a phase from the porosity.

    Parameters
    ----------
    name
        The lower-case phase name.

    Returns
    -------
    bool
        Whether the name contains the word void, pore or porosity.

    Examples
    --------
    >>> is_void("interlaminar voids"), is_void("dry")
    (True, False)
    """
    return _contains_word(name, "voids?|pores?|porosity")


def is_porous(name: str) -> bool:
    """Test whether a phase counts towards the porosity.

    Parameters
    ----------
    name
        The lower-case phase name.

    Returns
    -------
    bool
        Whether the phase is a void phase or a dry area.
    """
    return is_void(name) or _contains_word(name, "dry(areas?)?")


@dataclass(frozen=True)
class Phases:
    """Phase names, and the mapping from mask pixels to labels.

    Attributes
    ----------
    names
        The name of each label. Label 0 is the background.
    label_by_value
        The label of each mask value.
    label_by_color
        The label of each mask colour, as 0xRRGGBB.
    """

    names: tuple[str, ...]
    label_by_value: dict[int, int]
    label_by_color: dict[int, int] = field(default_factory=dict)

    @classmethod
    def from_mask_values(cls, mask_values: Mapping[str, int | str]) -> Self:
        """Assign labels to phases: in order of mask value, or in the order given if any has a colour.

        Parameters
        ----------
        mask_values
            Each phase's mask value or ``#rrggbb`` colour. The background's value defaults to 0.

        Returns
        -------
        Phases
            The phases.

        Examples
        --------
        >>> Phases.from_mask_values({"dry": 200, "void": 100})
        Phases(names=('background', 'void', 'dry'), label_by_value={0: 0, 200: 2, 100: 1}, label_by_color={})
        """
        if BACKGROUND not in mask_values:
            mask_values = {BACKGROUND: 0, **mask_values}
        foreground_names = [name for name in mask_values if name != BACKGROUND]
        if all(isinstance(value, int) for value in mask_values.values()):
            foreground_names.sort(key=mask_values.__getitem__)
        names = (BACKGROUND, *foreground_names)
        labels = {value: names.index(name) for name, value in mask_values.items()}
        return cls(
            names,
            {value: label for value, label in labels.items() if isinstance(value, int)},
            {int(value[1:], 16): label for value, label in labels.items() if isinstance(value, str)},
        )


def read_phases(path: Path) -> Phases:
    """Read a phases.yaml file.

    Parameters
    ----------
    path
        A YAML mapping from phase name to mask value (0 to 65,535) or quoted ``#rrggbb`` colour.

    Returns
    -------
    Phases
        The phases, with lower-case names.

    Raises
    ------
    InputError
        If a name or value is invalid or repeated, or the number of phases is out of range.
    """
    text = read_text_file(path)
    with wrap_read_errors(path, "YAML", _FORMAT_HINT, errors=_YAML_ERRORS):
        document = yaml.safe_load(text)
    if not isinstance(document, dict):
        raise InputError("is not a mapping of phase names to mask values", path, _FORMAT_HINT)
    mask_values: dict[str, int | str] = {}
    for key, value in document.items():
        name = str(key).strip().lower()
        mask_value = _parse_mask_value(name, value, path)
        if not re.fullmatch(r"\w[\w -]{0,39}", name):
            raise InputError(
                f"invalid phase name {name!r}", path, "Use up to 40 letters, digits, _, - and spaces"
            )
        if name in mask_values:
            raise InputError(f"lists the phase {name!r} twice", path)
        mask_values[name] = mask_value
    phases = Phases.from_mask_values(mask_values)
    if len(phases.label_by_value) + len(phases.label_by_color) < len(phases.names):
        cause = "two phases have the same mask value or colour (the background is 0 unless listed)"
        raise InputError(cause, path, _FORMAT_HINT)
    if not 2 <= len(phases.names) <= MAX_PHASES:
        cause = f"lists {len(phases.names) - 1} phases besides the background; expected 1 to {MAX_PHASES - 1}"
        raise InputError(cause, path, _FORMAT_HINT)
    return phases


def _parse_mask_value(name: str, value: object, path: Path) -> int | str:
    if isinstance(value, str) and re.fullmatch(r"#[0-9a-fA-F]{6}", value):
        return value
    if isinstance(value, str) and re.fullmatch(r"\d{1,20}", value):
        value = int(value)
    if isinstance(value, int) and not isinstance(value, bool) and 0 <= value < 2**16:
        return value
    cause = f"phase {name!r} has the value {value!r:.60}; expected 0 to 65535, or a quoted colour"
    raise InputError(cause, path, _FORMAT_HINT)
