"""The result of an inspection, as stored in ``result.json``."""

from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from plyscope.core.ml.bundle import ModelIdentity
from plyscope.core.schema import FORMAT_1_PLYSCOPE_VERSION, Fields, Record, VersionedRecord
from plyscope.core.verdict import Check, Verdict, add_unspecified_reason_codes
from plyscope.ct.findings import Finding, VoxelBox
from plyscope.ct.types import VoxelSize

RESULT_FILENAME = "result.json"


class PhaseResult(Record):
    """The measurements of one phase.

    Attributes
    ----------
    label
        The phase's value in ``labels.tif``.
    fraction_percent, low_percent, high_percent
        Its volume fraction of the specimen, and the bounds of the 95% interval.
    count
        The number of particles.
    mean_volume, volume_sd
        The mean and the sample standard deviation of the particle volumes, in the result's `length_unit`
        cubed. None if there are too few particles.
    largest_diameter
        The largest equivalent diameter, in `length_unit`. None if there are no particles.
    """

    label: int
    fraction_percent: float
    low_percent: float
    high_percent: float
    count: int
    mean_volume: float | None
    volume_sd: float | None
    largest_diameter: float | None


class Region(VoxelBox):
    """A box of voxels and its porosity."""

    porosity_percent: float


class Fraction(Record):
    """A volume fraction, and the bounds of its 95% interval."""

    percent: float
    low_percent: float
    high_percent: float


class PieceResult(VoxelBox):
    """The bounding box and the measurements of one separate piece.

    Attributes
    ----------
    specimen_voxels
        Its volume.
    porosity
        None if no phase is porous.
    phases
        The fraction of each phase but the background, by name.
    """

    specimen_voxels: int
    porosity: Fraction | None
    phases: dict[str, Fraction]


class Porosity(Fraction):
    """The combined volume fraction of the porous phases, such as ``void`` and ``dry``.

    Attributes
    ----------
    ambiguous_percent
        The volume that may or may not be specimen. The interval covers both readings of it.
    limit_percent
        The acceptance limit.
    worst_region
        The region with the highest porosity.
    profiles_percent
        For each of the axes ``z``, ``y`` and ``x``, the porosity at each index. None where the plane has
        no specimen voxels.
    """

    ambiguous_percent: float = 0.0
    limit_percent: float
    worst_region: Region
    profiles_percent: dict[str, list[float | None]]


def _migrate_from_version_1(fields: Fields) -> Fields:
    new_fields = {"plyscope_version": FORMAT_1_PLYSCOPE_VERSION, "backend": None}
    return add_unspecified_reason_codes(fields) | new_fields


class ScanResult(VersionedRecord):
    """The verdict and the measurements of one scan or label volume.

    Attributes
    ----------
    plyscope_version
        The version that produced the result.
    source
        The name of the input file or directory.
    verdict
        ``"pass"``, ``"fail"`` or ``"review"``.
    reasons, reason_codes
        Parallel lists of sentences and stable identifiers. The deciding reasons come first.
    notes
        Information that does not affect the verdict.
    shape, voxel_size_um
        The size of the volume and of a voxel, as (z, y, x).
    length_unit
        The unit of the particle sizes: ``"um"`` if all three sides of a voxel are known.
    specimen, specimen_voxels
        How the specimen was delimited, and its number of voxels.
    phases
        The measurements of each phase but the background, by name.
    pieces
        The measurements of each separate piece, largest first; empty if the specimen is one piece.
    checks
        The limits that were applied.
    findings
        What else bears on the verdict, with its location. Each is also among the reasons.
    unfamiliar
        Whether the scan is out of the model's training distribution.
    part, batch, operator
        Copied from the config.
    date
        The local time of the inspection, in ISO 8601 format.
    model
        The model that produced the labels, if known.
    backend
        The inference backend. None for `measure`, and in results of format version 1.
    settings
        The config, without `part`, `batch` and `operator`.
    hashes
        The SHA-256 digests of the ``input``, the ``settings`` and, if used, the ``model`` and the ``mask``.
    porosity
        None if no phase is porous.
    """

    migrations = {1: _migrate_from_version_1}  # noqa: RUF012

    format_version: int = 2
    plyscope_version: str
    source: str
    verdict: Verdict
    reasons: list[str]
    reason_codes: list[str]
    notes: list[str]
    shape: tuple[int, int, int]
    voxel_size_um: VoxelSize | None
    length_unit: Literal["um", "voxel"]
    specimen: str
    specimen_voxels: int
    phases: dict[str, PhaseResult]
    pieces: list[PieceResult] = Field(default_factory=list)
    checks: list[Check]
    findings: list[Finding] = Field(default_factory=list)
    unfamiliar: bool
    part: str
    batch: str
    operator: str
    date: str
    model: ModelIdentity | None
    backend: str | None
    settings: dict[str, Any]
    hashes: dict[str, str]
    porosity: Porosity | None


class BatchEntry(Record):
    """The outcome for one scan of a batch.

    Attributes
    ----------
    scan
        The scan's path.
    directory
        The name of its subdirectory in the output directory.
    result, error
        The result if the scan was inspected, else the message of the `InputError`.
    """

    scan: str
    directory: Annotated[str, Field(alias="folder")]
    result: ScanResult | None = None
    error: str | None = None


def load_result(path: str | PathLike[str]) -> ScanResult:
    """Load a result that `segment` or `measure` stored, with this or an earlier version of plyscope.

    Parameters
    ----------
    path
        A ``result.json`` file, or the output directory that contains it.

    Returns
    -------
    ScanResult
        The result in the current format. Reasons that were stored without a code have ``unspecified``.

    Raises
    ------
    InputError
        If the file is missing, is not a scan result, or has a newer format version.
    """
    path = Path(path)
    return ScanResult.load_file(path / RESULT_FILENAME if path.is_dir() else path)
