"""The settings that a request may contain, derived from the config models of the commands."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel

from plyscope.core.errors import InputError, make_unknown_name_error
from plyscope.core.schema import validate_input
from plyscope.ct.config import SegmentConfig
from plyscope.service.config import KINDS, Kind
from plyscope.tape.config import PredictConfig, ReadConfig

Settings = dict[str, str | list[str]]


class ProfileFileConfig(ReadConfig, PredictConfig):
    """The settings of a request that uploads a profile file."""


CONFIG_MODELS: dict[Kind, type[BaseModel]] = {"ct": SegmentConfig, "tape": ProfileFileConfig}


def get_field_names(kind: Kind) -> list[str]:
    """List the form fields of a request.

    Parameters
    ----------
    kind
        The kind of request.

    Returns
    -------
    list of str
        All config fields except paths, which would refer to the server's file system.
    """
    fields = CONFIG_MODELS[kind].model_fields.items()
    return [name for name, field in fields if Path not in (field.annotation, *get_args(field.annotation))]


def parse_settings(kind: Kind, fields: Iterable[tuple[str, str]]) -> Settings:
    """Validate form fields, and group the values of repeatable ones.

    Parameters
    ----------
    kind
        The kind of request.
    fields
        Pairs of name and value. Empty values are ignored, since a browser sends every field of a form.

    Returns
    -------
    dict
        The values as text, by field name.

    Raises
    ------
    InputError
        If a field is unknown or invalid, or has conflicting values.
    """
    settings: dict[str, Any] = {}
    for name, value in fields:
        if name not in get_field_names(kind):
            raise make_unknown_name_error("field", name[:40], ["file", *get_field_names(kind)])
        if not value.strip():
            continue
        if get_origin(CONFIG_MODELS[kind].model_fields[name].annotation) in (list, dict):
            settings.setdefault(name, []).append(value)
        elif settings.setdefault(name, value) != value:
            raise InputError(f"{name} has conflicting values {settings[name]!r:.60} and {value!r:.60}")
    validate_input(CONFIG_MODELS[kind], settings)
    return settings


def parse_defaults(assignments: Iterable[str]) -> dict[Kind, Settings]:
    """Parse the values of ``--default``.

    Parameters
    ----------
    assignments
        Strings of the form ``name=value``.

    Returns
    -------
    dict
        For each kind of request, the defaults of the fields that it has.

    Raises
    ------
    InputError
        If a name is unknown, or a value is empty or invalid.
    """
    valid_names = dict.fromkeys(name for kind in KINDS for name in get_field_names(kind))
    fields = []
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        name = name.strip().replace("-", "_")
        if name not in valid_names:
            raise make_unknown_name_error("default", name, valid_names)
        if not value.strip():
            raise InputError(
                f"the default {name} has no value", hint="Use NAME=VALUE, as in max_porosity=1.5"
            )
        fields.append((name, value))
    return {
        kind: parse_settings(kind, ((name, value) for name, value in fields if name in get_field_names(kind)))
        for kind in KINDS
    }


def merge_settings(defaults: Settings, overrides: Settings) -> Settings:
    """Apply a request's settings over the service's defaults.

    Parameters
    ----------
    defaults
        The service's defaults.
    overrides
        The request's settings. Its ``max_fraction`` overrides the default of the named phases only.

    Returns
    -------
    dict
        The merged settings.

    Examples
    --------
    >>> merge_settings({"max_fraction": ["dry=2"], "part": "a"}, {"max_fraction": ["void=1"], "part": "b"})
    {'max_fraction': ['dry=2', 'void=1'], 'part': 'b'}
    """
    phase_limits = [*defaults.get("max_fraction", ()), *overrides.get("max_fraction", ())]
    return defaults | overrides | ({"max_fraction": phase_limits} if phase_limits else {})


def extract_config[ModelT: BaseModel](config_model: type[ModelT], settings: dict[str, Any]) -> ModelT:
    """Build a config from the settings that it declares.

    Parameters
    ----------
    config_model
        The config class.
    settings
        Values by field name. Other fields are ignored.

    Returns
    -------
    BaseModel
        The validated config.
    """
    values = {name: value for name, value in settings.items() if name in config_model.model_fields}
    return validate_input(config_model, values)
