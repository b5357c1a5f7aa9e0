"""The job record, as stored in the database and returned by the API, and the filters of the history."""

import math
import uuid
from datetime import datetime
from typing import Literal

from pydantic import Field

from plyscope import __version__
from plyscope.core.ml.bundle import ModelIdentity
from plyscope.core.schema import FORMAT_1_PLYSCOPE_VERSION, Fields, Record, VersionedRecord
from plyscope.core.verdict import Verdict, add_unspecified_reason_codes
from plyscope.service.clock import get_utc_now
from plyscope.service.config import Kind

JobStatus = Literal["queued", "running", "done", "failed", "cancelled"]
UNFINISHED_STATUSES: tuple[JobStatus, ...] = ("queued", "running")


class Porosity(Record):
    """Porosity in percent of the specimen, with its 95% interval and its limit."""

    percent: float
    low_percent: float
    high_percent: float
    limit_percent: float


def _migrate_version_1(fields: Fields) -> Fields:
    return add_unspecified_reason_codes(fields) | {"plyscope_version": FORMAT_1_PLYSCOPE_VERSION}


class Job(VersionedRecord):
    """One inspection of an uploaded scan or profile file."""

    migrations = {1: _migrate_version_1}  # noqa: RUF012

    format_version: int = 2
    plyscope_version: str = Field(
        __version__, description="the version that wrote the result or, without one, accepted the job"
    )
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    kind: Kind
    status: JobStatus = "queued"
    step: str = Field("", description="the current step of a running job, or what a queued job waits for")
    progress: float = Field(0, description="completed fraction of the work, from 0 to 1")
    error: str | None = Field(None, description="why the job failed")
    name: str = Field(description="display name of the upload")
    source: str = Field(description="the file or directory in the upload that is read")
    shape: tuple[int, int, int] | None = Field(None, description="slices, rows and columns of a scan")
    part: str = ""
    batch: str = ""
    settings: dict[str, str | list[str]] = Field(
        description="the request's fields, merged with the service's defaults"
    )
    created: datetime = Field(default_factory=get_utc_now)
    started: datetime | None = None
    finished: datetime | None = None
    attempts: int = 0
    model: ModelIdentity | None = None
    verdict: Verdict | None = None
    reasons: list[str] = Field([])
    reason_codes: list[str] = Field([], description="a stable identifier for each of `reasons`")
    out_of_distribution: bool | None = Field(
        None, alias="unfamiliar", description="the input differs from the model's training data"
    )
    porosity: Porosity | None = None
    tape_class: str | None = None
    files: list[str] = Field([], description="the result files, once the job is done")

    @property
    def voxel_count(self) -> int:
        """The number of voxels of a scan, or 0 for a tape job."""
        return math.prod(self.shape) if self.shape else 0


class JobQuery(Record):
    """The filters and the page of a history request."""

    status: JobStatus | None = None
    part: str | None = Field(None, description="exact part name")
    batch: str | None = Field(None, description="exact batch name")
    search: str | None = Field(None, description="case-insensitive substring of the name, part or batch")
    before: str | None = Field(None, description="pagination cursor: only jobs older than this job id")
    limit: int = Field(100, ge=1, le=1000)
