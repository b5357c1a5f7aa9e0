"""Conversion of a JSON body or an uploaded file to the inputs of `tape.predict`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import Field, StrictFloat
from pydantic_core import from_json

from plyscope import tape
from plyscope.core.errors import InputError
from plyscope.core.schema import validate_input
from plyscope.service.config import MAX_TAPE_POINTS, MAX_TAPE_PROFILES
from plyscope.service.errors import make_size_limit_error
from plyscope.service.request_settings import Settings, extract_config
from plyscope.tape.config import PredictConfig, ReadConfig
from plyscope.tape.profiles import Profiles

_UTF8_BOM = b"\xef\xbb\xbf"


class HeightsRequest(PredictConfig):
    """The profiles of one specimen, with the settings of the prediction."""

    heights_um: list[Annotated[list[StrictFloat | None], Field(fail_fast=True)]] = Field(
        description="one list per profile, all of one specimen; null is a missing point", fail_fast=True
    )
    spacing_um: StrictFloat = Field(gt=0, description="distance between points")


class PredictionInput(NamedTuple):
    """The arguments of `tape.predict` after the model."""

    profiles: Profiles
    config: PredictConfig


def parse_json_body(body: bytes, defaults: Settings) -> PredictionInput:
    """Parse the JSON form of a `HeightsRequest`.

    Parameters
    ----------
    body
        UTF-8 text, with or without a byte order mark.
    defaults
        The values of the `PredictConfig` fields that the body omits.

    Returns
    -------
    PredictionInput
        The validated profiles and settings.

    Raises
    ------
    InputError
        If the body is invalid.
    ApiError
        413, if it has too many points or profiles.
    """
    # Counted before parsing, since a parsed number or list takes many times the memory of its text.
    if body.count(b",") > MAX_TAPE_POINTS + 100:
        raise make_size_limit_error("The request has", "too many points", f"{MAX_TAPE_POINTS:,}")
    if body.count(b"[") + body.count(b"{") > MAX_TAPE_PROFILES + 2:
        raise make_size_limit_error("The request has", "too many profiles", f"{MAX_TAPE_PROFILES:,}")
    try:
        fields = from_json(body.removeprefix(_UTF8_BOM))
    except ValueError as error:
        raise InputError(f"the body is not JSON ({error})") from None
    if not isinstance(fields, dict):
        raise InputError(
            "the body is not a JSON object", hint='Send {"heights_um": [[...]], "spacing_um": 3}'
        )
    request = validate_input(HeightsRequest, defaults | fields)
    config = PredictConfig.model_construct(
        **{name: getattr(request, name) for name in PredictConfig.model_fields}
    )
    return PredictionInput(tape.make_profiles(request.heights_um, request.spacing_um), config)


def read_uploaded_file(upload_directory: Path, settings: Settings) -> PredictionInput:
    """Read an uploaded profile file. Instrument formats are decoded in a child process.

    Parameters
    ----------
    upload_directory
        A directory with exactly one file.
    settings
        The request's settings.

    Returns
    -------
    PredictionInput
        The profiles, whose source is the file's name without the server's path, and the settings.

    Raises
    ------
    InputError
        If the file is invalid or has too many points.
    ApiError
        413, if it has too many profiles.
    """
    [path] = upload_directory.iterdir()
    read_config = extract_config(ReadConfig, settings)
    profiles = tape.read_profiles(path, read_config, max_points=MAX_TAPE_POINTS, isolate=True)
    if len(profiles) > MAX_TAPE_PROFILES:
        raise make_size_limit_error(
            f"{path.name} has", f"{len(profiles):,} profiles", f"{MAX_TAPE_PROFILES:,}"
        )
    return PredictionInput(replace(profiles, source=path.name), extract_config(PredictConfig, settings))
