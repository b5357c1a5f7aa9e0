"""The schema of params.yaml, composed of the config models that the commands use."""

from pathlib import Path
from typing import Any, Literal

from dvc.utils.serialize import ParseError, load_yaml
from pydantic import Field, model_validator

from plyscope.core.errors import wrap_read_errors
from plyscope.core.schema import Config, validate_input
from plyscope.ct.config import SegmentConfig, TrainConfig
from plyscope.ct.study.config import RunnerConfig, SelectionConfig, StudyConfig
from plyscope.tape.config import TrainConfig as TapeTrainConfig

# DVC converts syntax and encoding errors to ParseError. The others come from the parser's constructors:
# an invalid date or number, an explicit tag that does not fit its value, or excessive nesting.
_YAML_ERRORS = (ParseError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


class CtParams(Config):
    """The ``ct`` section of params.yaml."""

    train: TrainConfig = Field(default_factory=TrainConfig)
    scan: Path
    segment: SegmentConfig = Field(default_factory=SegmentConfig)
    study: StudyConfig = Field(default_factory=StudyConfig)
    runner: RunnerConfig = Field(default_factory=RunnerConfig)
    select: SelectionConfig = Field(default_factory=SelectionConfig)


class Params(Config):
    """The content of params.yaml. `preset` applies to both studies, unless ``ct.study`` overrides it."""

    preset: Literal["quick", "paper"] = "quick"
    ct: CtParams
    tape: TapeTrainConfig = Field(default_factory=TapeTrainConfig)

    @model_validator(mode="before")
    @classmethod
    def _propagate_preset(cls, values: Any) -> Any:
        match values:
            case {"preset": preset, "ct": dict() as ct} if isinstance(study := ct.get("study", {}), dict):
                return {**values, "ct": {**ct, "study": {"preset": preset, **study}}}
            case _:
                return values


def read_dvc_yaml(path: Path) -> Any:
    """Parse a file with DVC's YAML 1.2 parser, so that each value has the type that DVC sees.

    Parameters
    ----------
    path
        The YAML file.

    Returns
    -------
    object
        The parsed document, or an empty dict for an empty file.

    Raises
    ------
    InputError
        If the file is missing or is not valid YAML.
    """
    with wrap_read_errors(path, "YAML", errors=_YAML_ERRORS):
        return load_yaml(path)


def load_params(path: Path = Path("params.yaml")) -> Params:
    """Read and validate the pipeline's parameters.

    Parameters
    ----------
    path
        The YAML file.

    Returns
    -------
    Params
        The parameters, with defaults for the keys that the file omits.

    Raises
    ------
    InputError
        If the file cannot be read, or has an unknown key or an invalid value.
    """
    return validate_input(Params, read_dvc_yaml(path), path)
