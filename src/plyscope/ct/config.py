"""Settings of the CT commands, which flags, params.yaml and requests all fill."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainSerializer, field_validator

from plyscope.core.errors import InputError
from plyscope.core.schema import Config
from plyscope.core.units import Length, format_length, parse_length


def _parse_voxel_size(value: object) -> tuple[float, ...]:
    """Parse ``8.24um``, ``10x8x8um`` or ``10um,8um,8um`` to (z, y, x) in µm."""
    if isinstance(value, list | tuple):
        lengths = [str(length) for length in value]
    else:
        lengths = re.split(r"[x×;]|(?<=[^\d\s])\s*,", str(value))  # a comma after a digit is a decimal mark
        last_unit = re.sub(r".*[\d.]", "", lengths[-1])
        lengths = [length + last_unit if length.strip()[-1:].isdigit() else length for length in lengths]
    if len(lengths) not in (1, 3):
        raise InputError(f"{value!r} is not a voxel size", hint="Write 8.24um, or z, y and x as 10x8x8um")
    return tuple(map(parse_length, lengths)) * (3 // len(lengths))


def _parse_box(value: object) -> object:
    """Parse ``:,20:480,0:600`` to a (start, stop) pair per axis, with None for an omitted bound."""
    if not isinstance(value, str):
        return value
    matches = [re.fullmatch(r"\s*(\d*):(\d*)\s*", part) for part in value.split(",")]
    if len(matches) != 3 or not all(matches):
        hint = "Write z, y and x ranges in voxels, as in :,20:480,0:600"
        raise InputError(f"{value!r} is not a box", hint=hint)
    return [[int(bound) if bound else None for bound in match.groups()] for match in matches if match]


def _parse_shape(value: object) -> object:
    return re.split(r"[x×,]", value) if isinstance(value, str) else value


def _parse_percent(value: object) -> object:
    return value.strip().removesuffix("%").replace(",", ".") if isinstance(value, str) else value


VoxelSizeSetting = Annotated[
    tuple[float, float, float],
    BeforeValidator(_parse_voxel_size, json_schema_input_type=str),
    PlainSerializer(lambda size: "x".join(map(format_length, size)), return_type=str),
]
Percent = Annotated[float, Field(ge=0, le=100), BeforeValidator(_parse_percent)]
Text = Annotated[str, Field(max_length=200)]
_IndexRange = tuple[Annotated[int, Field(ge=0)] | None, Annotated[int, Field(ge=0)] | None]
_AxisLength = Annotated[int, Field(gt=0)]
_RawDtype = Literal["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64"]


class VoxelConfig(Config):
    """The voxel size override that all CT commands accept. It is parsed to (z, y, x) in µm."""

    voxel_size: VoxelSizeSetting | None = Field(
        None, description="voxel size, such as 8.24um, or z, y and x as 10x8x8um; overrides the file's"
    )


class ReadConfig(VoxelConfig):
    """Settings for opening a scan."""

    shape: Annotated[tuple[_AxisLength, _AxisLength, _AxisLength], BeforeValidator(_parse_shape)] | None = (
        Field(None, description="slices, rows and columns of a raw file, as in 1000x700x700")
    )
    dtype: _RawDtype | None = Field(None, description="voxel type of a raw file, such as uint16")
    byte_order: Literal["little", "big"] = Field("little", description="byte order of a raw file")


class MeasureConfig(ReadConfig):
    """Settings of `ct.measure`: acceptance limits, and the names that the report shows."""

    max_porosity: Percent = Field(2.0, description="limit on voids and dry areas together, in percent")
    max_fraction: dict[str, Percent] = Field(
        default_factory=dict, description="limit on one phase in percent, as in void=1; may be repeated"
    )
    max_void: Length | None = Field(None, description="limit on the largest void's equivalent diameter")
    part: Text = Field("", description="part name, for the report")
    batch: Text = Field("", description="batch name, for the report")
    operator: Text = Field("", description="operator name, for the report")

    @field_validator("max_fraction", mode="before")
    @classmethod
    def _parse_phase_limits(cls, limits: Any) -> Any:
        """Accept ``phase=percent`` strings as well as a mapping, and normalize the phase names."""
        if isinstance(limits, str):
            limits = [limits]
        if isinstance(limits, list):
            for limit in limits:
                if "=" not in str(limit):
                    cause = f"{limit!r:.60} is not of the form phase=percent"
                    raise InputError(cause, hint="Write, for example, void=1")
            limits = dict(str(limit).rsplit("=", 1) for limit in limits)
        if isinstance(limits, dict):
            return {str(name).strip().lower(): limit for name, limit in limits.items()}
        return limits


class SegmentConfig(MeasureConfig):
    """Settings of `ct.segment`: those of `MeasureConfig`, and overrides of the specimen detection."""

    box: Annotated[tuple[_IndexRange, _IndexRange, _IndexRange], BeforeValidator(_parse_box)] | None = Field(
        None, description="z,y,x voxel ranges that define the specimen, as in :,20:480,0:600"
    )
    mask: Path | None = Field(None, description="image or volume that is non-zero in the specimen")
    margin: Length | None = Field(None, description="width to exclude at the specimen's edges in each slice")
    margin_voxels: int = Field(0, ge=0, le=10_000, description="the margin in voxels")
    pieces: int | None = Field(
        None, ge=1, le=100, description="number of separate pieces in the scan; each is measured and judged"
    )
    holes: int = Field(0, ge=0, le=10_000, description="number of intended holes that run through the part")
    design_cavities: Length | None = Field(
        None, description="least width of intended cavities, such as channels or honeycomb cells, as in 2mm"
    )


class TrainConfig(VoxelConfig):
    """Settings of `ct.train`."""

    arch: str = Field("unet-compact", description="network architecture; see `plyscope ct models`")
    seed: int = Field(0, ge=0, lt=2**32, description="random seed of the initial weights and the batches")
    steps: int = Field(4000, ge=2, le=1_000_000, description="number of training steps")
    batch_size: int = Field(8, ge=1, le=256, description="crops per step")
    crop: int = Field(64, ge=16, le=512, description="side length of a crop, in pixels")
    learning_rate: float | None = Field(
        None, gt=0, le=1, description="peak of the one-cycle schedule (default: the architecture's)"
    )
    width: float = Field(1.0, gt=0, le=4, description="multiplier of the network's channel counts")


class SuggestConfig(ReadConfig):
    """Settings of `ct.suggest`."""

    count: int = Field(25, ge=1, le=1000, description="number of patches to write")
    size: int = Field(128, ge=32, le=1024, description="side length of a patch, in pixels")
    seed: int = Field(0, ge=0, description="random seed of the candidate positions")
