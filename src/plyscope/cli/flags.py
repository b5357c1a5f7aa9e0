"""Flags generated from config models, so that each default and help text is defined once."""

import argparse
from collections.abc import Iterable
from typing import get_origin

from pydantic import BaseModel

from plyscope.core.schema import validate_input


def add_config_flags(
    parser: argparse.ArgumentParser, config_class: type[BaseModel], field_names: Iterable[str] | None = None
) -> None:
    """Add one flag per field of a config model, with the field's description as its help.

    A boolean that defaults to true becomes ``--no-NAME``. The flag of a list or a dict can be repeated.
    Values stay strings until `build_config` validates them.

    Parameters
    ----------
    parser
        The command's parser.
    config_class
        The config model.
    field_names
        The fields that get a flag; by default, all.
    """
    for name in config_class.model_fields if field_names is None else field_names:
        field = config_class.model_fields[name]
        flag, help_text = name.replace("_", "-"), (field.description or "").replace("%", "%%")
        if field.annotation is bool:
            flag, action = (f"no-{flag}", "store_false") if field.default else (flag, "store_true")
            parser.add_argument(f"--{flag}", dest=name, action=action, default=None, help=help_text)
        elif get_origin(field.annotation) in (list, dict):
            parser.add_argument(f"--{flag}", action="append", metavar="VALUE", help=help_text)
        else:
            if not field.is_required() and field.default not in (None, ""):
                help_text += f" (default: {field.default})"
            parser.add_argument(f"--{flag}", metavar="VALUE", help=help_text)


def build_config[ModelT: BaseModel](args: argparse.Namespace, config_class: type[ModelT]) -> ModelT:
    """Validate the parsed flags that belong to a config model.

    Parameters
    ----------
    args
        The parsed arguments. Those that are None or are not fields of the model are ignored.
    config_class
        The config model.

    Returns
    -------
    BaseModel
        The config, with the model's defaults for the omitted flags.

    Raises
    ------
    InputError
        If a value is invalid.
    """
    values = {name: getattr(args, name, None) for name in config_class.model_fields}
    return validate_input(config_class, {name: value for name, value in values.items() if value is not None})
