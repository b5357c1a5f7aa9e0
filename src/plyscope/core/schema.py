"""Base models for settings and stored records, their validation, and the migration of stored formats."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from plyscope.core.errors import InputError, Source, wrap_read_errors

type Fields = dict[str, Any]
type Migration = Callable[[Fields], Fields]

FORMAT_1_PLYSCOPE_VERSION = "0.1.0"  # the only release that wrote results without `plyscope_version`
_MAX_REPORTED_ERRORS = 5


class Config(BaseModel):
    """Settings that params.yaml, flags and requests all fill. A field's description is its flag's help."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)


class Record(BaseModel):
    """Typed data that is serialized as JSON. A field's alias, if it has one, is its stored key."""

    model_config = ConfigDict(extra="forbid", validate_by_name=True, serialize_by_alias=True)


class VersionedRecord(Record):
    """The top-level record of a stored file, which loads from every released format version.

    A subclass sets the default of `format_version` to the version that it writes.

    Attributes
    ----------
    migrations
        For each older format version, the function that converts its fields to the next version.

    Examples
    --------
    >>> class Point(VersionedRecord):
    ...     migrations = {1: lambda fields: {"x_um": fields["x_mm"] * 1000}}
    ...     format_version: int = 2
    ...     x_um: float
    >>> Point.load_json('{"x_mm": 2}')
    Point(format_version=2, x_um=2000.0)
    """

    migrations: ClassVar[Mapping[int, Migration]] = {}
    format_version: int = 1

    @classmethod
    def load_fields(cls, fields: Fields, source: Source = None) -> Self:
        """Migrate stored fields to the current format version, and validate them.

        Parameters
        ----------
        fields
            The decoded JSON object. Without a ``format_version`` key it has version 1.
        source
            The file that the fields come from, for error messages.

        Returns
        -------
        VersionedRecord
            The record in the current format.

        Raises
        ------
        InputError
            If the format version is unknown, or the fields do not match it.
        """
        current_version = cls.model_fields["format_version"].default
        stored_version = fields.get("format_version", 1)
        if type(stored_version) is not int or not 1 <= stored_version <= current_version:
            cause = f"has format_version {stored_version!r:.40}; the highest supported is {current_version}"
            raise InputError(cause, source, "Upgrade plyscope")
        for version in range(stored_version, current_version):
            # A migration runs before validation, so it may meet a missing key or a value of another type.
            with wrap_read_errors(source, f"format version {version}", errors=(KeyError, TypeError)):
                fields = cls.migrations[version](fields)
        return validate_input(cls, fields | {"format_version": current_version}, source)

    @classmethod
    def load_json(cls, content: str | bytes, source: Source = None) -> Self:
        """Decode a stored JSON object, and pass it to `load_fields`.

        Parameters
        ----------
        content
            The JSON text.
        source
            The file that the text comes from, for error messages.

        Returns
        -------
        VersionedRecord
            The record in the current format.
        """
        return cls.load_fields(decode_json_object(content, source), source)

    @classmethod
    def load_file(cls, path: Path) -> Self:
        """Read a stored JSON file, and pass it to `load_json`.

        Parameters
        ----------
        path
            The file.

        Returns
        -------
        VersionedRecord
            The record in the current format.
        """
        with wrap_read_errors(path, "JSON"):
            content = path.read_bytes()
        return cls.load_json(content, path)


def decode_json_object(content: str | bytes, source: Source = None, hint: str | None = None) -> Fields:
    """Decode JSON text whose top level is an object.

    Parameters
    ----------
    content
        The JSON text.
    source, hint
        Passed to the `InputError`.

    Returns
    -------
    dict
        The object's fields.

    Raises
    ------
    InputError
        If `content` is not a JSON object.
    """
    with wrap_read_errors(source, "JSON", hint, errors=(ValueError, RecursionError)):
        fields = json.loads(content)
    if not isinstance(fields, dict):
        raise InputError(f"must hold a JSON object (got {type(fields).__name__})", source, hint)
    return fields


def validate_input[ModelT: BaseModel](model: type[ModelT], values: Any, source: Source = None) -> ModelT:
    """Validate user input against a pydantic model.

    Parameters
    ----------
    model
        The model class.
    values
        The input, usually a dict.
    source
        The file that the input comes from, for error messages.

    Returns
    -------
    BaseModel
        The validated instance.

    Raises
    ------
    InputError
        Naming the first five invalid keys.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        messages = []
        for detail in error.errors()[:_MAX_REPORTED_ERRORS]:
            key = ".".join(map(str, detail["loc"]))
            match detail["type"]:
                case "extra_forbidden":
                    message = "unknown key"
                case "value_error":
                    message = str(detail["ctx"]["error"]).rstrip(".")
                case "missing":
                    message = "is required"
                case _:
                    message = f"{detail['msg']} (got {detail['input']!r:.60})"
            messages.append(f"{key}: {message}" if key else message)
        raise InputError("; ".join(messages), source) from None
