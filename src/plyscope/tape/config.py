"""Settings of the tape functions. A field's description is the help text of its flag."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from plyscope.core.schema import Config
from plyscope.core.units import Length, get_micrometers_per_unit

CONTACT_LEVELS = (50, 90, 99)  # percent of a profile in contact
MIN_WINDOW_POINTS = 128
Axis = Literal["x", "y"]
SplitStrategy = Literal["specimen", "random"]
NetworkSize = Literal["paper", "small"]


def _validate_length_unit(unit: str) -> str:
    if get_micrometers_per_unit(unit) is None:
        raise ValueError(f"{unit[:20]!r} is not a unit of length. Use nm, um, mm or m")
    return unit


def _validate_contact_level(level: int) -> int:
    if level not in CONTACT_LEVELS:
        raise ValueError(f"must be one of {CONTACT_LEVELS} (got {level})")
    return level


LengthUnit = Annotated[str, AfterValidator(_validate_length_unit)]


class ReadConfig(Config):
    """Metadata that a profile file may omit. A setting that contradicts the file is an error."""

    spacing: Length | None = Field(None, description="distance between points, as in 3um")
    position_unit: LengthUnit | None = Field(None, description="unit of the position column, as in mm")
    height_unit: LengthUnit | None = Field(None, description="unit of the heights, as in um")
    axis: Axis | None = Field(
        None, description="x or y: the axis of an areal scan that runs across the fibres (default: x)"
    )
    sheet: str | None = Field(None, description="the sheet to read, if a workbook has several tables")
    column: list[str] = Field([], description="read only the height column with this header")


class FilterConfig(Config):
    """Settings of the Gaussian profile filter. With `filter` false, the heights are used unfiltered."""

    cutoff: Length = Field("0.25mm", description="cut-off λc, which is also the sampling length")  # type: ignore[assignment]
    filter: bool = Field(True, description="skip the Gaussian filter, for heights that are already filtered")


class ContactConfig(FilterConfig):
    """Settings of the contact simulation."""

    cell_height: Length = Field("0.1um", description="cell height εz, which is the plate travel per step")  # type: ignore[assignment]


class DatasetConfig(ReadConfig, ContactConfig):
    """Settings for loading a dataset as windows of one spacing and length."""

    model_spacing: Length | None = Field(
        None, description="point spacing of the model's inputs (default: the coarsest in the dataset)"
    )
    points: int | None = Field(
        None,
        ge=MIN_WINDOW_POINTS,
        le=10_000,
        description="points per window (default: the length of the shortest profile, up to 1000)",
    )
    max_windows: int = Field(400, ge=8, description="maximum number of windows per specimen, sampled evenly")


class FitConfig(Config):
    """The architecture, data split and training schedule of a model."""

    arch: str = Field("rrae-invariant", description="architecture; `plyscope tape models` lists them")
    seed: int = Field(0, ge=0, lt=2**32, description="seed of the initial weights and the batches")
    split_seed: int = Field(0, ge=0, lt=2**32, description="seed of the split into training and test data")
    split: SplitStrategy = Field(
        "specimen", description="hold out whole specimens (specimen), or profiles as the paper does (random)"
    )
    rank: int | None = Field(None, ge=1, le=32, description="number of descriptors (default: by arch)")
    size: NetworkSize = Field("paper", description="layer sizes of the paper's networks: paper or small")
    steps: int | None = Field(None, ge=1, description="training steps (default: by arch)")
    batch: int | None = Field(None, ge=1, description="batch size, in profiles (default: by arch)")
    false_alarms: float = Field(
        0.01, ge=0.001, le=0.5, description="target fraction of known tapes' profiles classified as unknown"
    )


class TrainConfig(DatasetConfig, FitConfig):
    """Settings of `plyscope.tape.train`."""


class PredictConfig(Config):
    """The acceptance limits of a prediction, and the metadata for its report."""

    expected_class: str | None = Field(None, max_length=255, description="the expected class of the tape")
    max_travel: Length | None = Field(
        None, description="maximum plate travel to the contact level, as in 8um"
    )
    contact_level: Annotated[int, AfterValidator(_validate_contact_level)] = Field(
        90, description="contact, in percent, that --max-travel applies to: 50, 90 or 99"
    )
    part: str = Field("", max_length=200, description="part name, for the report")
    batch: str = Field("", max_length=200, description="batch name, for the report")
    operator: str = Field("", max_length=200, description="operator name, for the report")


class StudyConfig(DatasetConfig):
    """Settings of the study that compares the architectures."""

    preset: Literal["quick", "paper"] = Field("quick", description="quick, or paper for the full sizes")
    seed: int = Field(0, ge=0, lt=2**32, description="seed of the initial weights and the splits")
    steps: int | None = Field(None, ge=1, description="training steps of every model (default: by preset)")
    workers: int | None = Field(None, ge=1, description="models trained in parallel (default: one per core)")
