"""Settings of the CT study."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator, model_validator

from plyscope.core.schema import Config
from plyscope.ct.config import ReadConfig

COMPACT_ARCHITECTURE = "unet-compact"
PAPER_ARCHITECTURES = (
    "fcn-8s",
    "fcn-16s",
    "segnet",
    "unet",
    "fcdensenet",
    "linknet",
    "deeplab-resnet18",
    "deeplab-xception",
)
_PAPER_PRESET: dict[str, Any] = {
    "arch": [*PAPER_ARCHITECTURES, COMPACT_ARCHITECTURE],
    "set_size": [25, 50, 100],
    "optimizer": ["adam", "sgd"],
    "learning_rate": [1e-2, 1e-3, 1e-4],
    "factor": [0.5, 0.9],
    "batch_norm": [True, False],
    "output_stride": [8, 16],
    "width": 1.0,
    "epochs": 300,
}
_LIST_SETTINGS = [name for name, value in _PAPER_PRESET.items() if isinstance(value, list)]
PRESETS = {
    "paper": _PAPER_PRESET,
    "quick": _PAPER_PRESET
    | {
        "set_size": [25],
        "optimizer": ["adam"],
        "learning_rate": [1e-2],
        "factor": [0.5],
        "batch_norm": [True],
        "output_stride": [16],
        "width": 0.125,
        "epochs": 12,
        "compact_steps": 400,
        "scan_slices": 4,
    },
}


def _parse_integer(value: object) -> object:
    """Convert a flag's text, since pydantic does not coerce a string to an integer `Literal`."""
    return int(value) if isinstance(value, str) and value.isdecimal() else value


class StudyConfig(Config):
    """The grid, the training protocol and the search. Omitted settings come from the preset."""

    preset: Literal["quick", "paper"] = Field("quick", description="quick, or paper for all 720 trials")
    arch: list[str] = Field(
        default_factory=list, description="architectures, such as unet,linknet; see `plyscope ct models`"
    )
    set_size: list[Annotated[int, Field(ge=1)]] = Field(
        default_factory=list, description="training set sizes in patches, such as 25,50"
    )
    optimizer: list[Literal["adam", "sgd"]] = Field(default_factory=list, description="adam, sgd or both")
    learning_rate: list[Annotated[float, Field(gt=0)]] = Field(
        default_factory=list, description="initial learning rates"
    )
    factor: list[Annotated[float, Field(gt=0, lt=1)]] = Field(
        default_factory=list, description="factors that reduce the learning rate on a plateau"
    )
    batch_norm: list[bool] = Field(default_factory=list, description="on, off or both")
    output_stride: list[Annotated[Literal[8, 16], BeforeValidator(_parse_integer)]] = Field(
        default_factory=list, description="output stride of DeepLabv3+: 8, 16 or both"
    )
    width: float | None = Field(None, gt=0, le=4, description="multiplier of the networks' channel counts")
    epochs: int | None = Field(None, ge=1, le=10_000, description="maximum number of epochs per trial")
    patch_size: int = Field(128, ge=16, le=1024, description="patch size in pixels; larger images are tiled")
    control_size: int = Field(20, ge=1, description="maximum number of patches for the control loss")
    compact_steps: int | None = Field(
        None,
        ge=2,
        le=1_000_000,
        description="training steps of the compact U-Net (paper preset: as in `ct train`)",
    )
    scan_slices: int | None = Field(
        None, ge=1, description="measure only this many central slices of the scan"
    )
    search: Literal["grid", "halving"] = Field(
        "grid", description="grid, or halving to stop unpromising trials early"
    )
    seed: int = Field(0, ge=0, lt=2**32, description="random seed of the training sets and the trials")

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        specified = {key: value for key, value in values.items() if value not in (None, [])}
        preset = str(specified.get("preset", cls.model_fields["preset"].default))
        return PRESETS.get(preset, {}) | specified

    @field_validator(*_LIST_SETTINGS, mode="before")
    @classmethod
    def _split_at_commas(cls, values: Any) -> list[Any]:
        items = values if isinstance(values, list | tuple) else [values]
        return [
            part.strip().lower() if isinstance(part, str) else part
            for value in items
            for part in (value.split(",") if isinstance(value, str) else [value])
        ]


class StudyInputs(ReadConfig):
    """The study's input paths. The inherited settings apply to reading the scan."""

    dataset: Path = Path("data/ct")
    scan: Path | None = Field(
        None, description="scan for the particle statistics (default: scans/validation.tif in the dataset)"
    )
    scan_labels: Path | None = Field(
        None, description="the scan's ground truth (default: the same file name in the dataset's labels/)"
    )
    model: list[Path] = Field(
        default_factory=list, description="an additional trained model to score; may be repeated"
    )


class RunnerConfig(Config):
    """Where the trials run. On the CPU, these settings do not affect the results."""

    workers: int | None = Field(
        None, ge=1, le=1024, description="concurrent trials (default: from the cores and memory, or the GPUs)"
    )
    trials_per_gpu: int = Field(2, ge=1, le=64, description="concurrent trials per GPU")
    ray: str | None = Field(None, description="run on the Ray cluster at HOST:PORT, or `auto` to detect it")

    @field_validator("ray")
    @classmethod
    def _require_running_cluster(cls, address: str | None) -> str | None:
        # With `local`, Ray would start a new cluster, whose head node queries cloud metadata services.
        if address is not None and not re.fullmatch(r"auto|[^/]+:\d+", address):
            raise ValueError(f"must be HOST:PORT or auto (got {address!r})")
        return address


class SelectionConfig(Config):
    """The rule that selects the model to serve."""

    among: list[str] = Field(
        ["unet", COMPACT_ARCHITECTURE], min_length=1, description="architectures that may be served"
    )
    tie: float = Field(
        0.005, ge=0, le=1, description="control MCC difference within which the faster model is selected"
    )
