"""Service settings and fixed limits. `plyscope --help` imports this module, so its imports must be fast."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from plyscope.core.errors import InputError
from plyscope.core.schema import Config, validate_input

Kind = Literal["ct", "tape"]
KINDS: tuple[Kind, ...] = ("ct", "tape")
API_KEY_ENV_VAR = "PLYSCOPE_API_KEY"
BYTES_PER_GB = 10**9

MAX_TAPE_BYTES = 200_000_000
MAX_TAPE_POINTS = 10_000_000
MAX_TAPE_PROFILES = 10_000
MAX_FILE_COUNT = 20_000
MAX_FIELD_COUNT = 100
MAX_FIELD_BYTES = 4096
# CT intensities compress by a small factor at best, so a higher ratio indicates a decompression bomb.
MAX_COMPRESSION_RATIO = 100
COMPRESSION_RATIO_EXEMPT_BYTES = 500_000_000
UPLOAD_IDLE_TIMEOUT_SECONDS = 60
MAX_JOB_ATTEMPTS = 3


class ServeConfig(Config):
    """The settings of `plyscope serve`."""

    ct_model: Path | None = Field(None, description="directory of the CT model")
    tape_model: Path | None = Field(None, description="directory of the tape model")
    models_dir: Path = Field(
        Path("models"), description="without --ct-model and --tape-model, serve its ct/ and tape/"
    )
    host: str = Field(
        "127.0.0.1", min_length=1, description=f"a non-loopback address requires {API_KEY_ENV_VAR}"
    )
    port: int = Field(3000, ge=0, le=65535, description="0 selects a free port")
    jobs_dir: Path = Field(Path("jobs"), description="directory of the queue, the history and the results")
    default: list[str] = Field([], description="default of a request field, as in max_porosity=1.5")
    max_queue: int = Field(100, ge=1, description="maximum number of uploading, queued and running scans")
    max_upload_gb: float = Field(64, gt=0, le=1e6, description="maximum scan size, as sent and as extracted")
    max_gigavoxels: float = Field(32, gt=0, le=1e6, description="maximum scan size, in billions of voxels")
    min_free_gb: float = Field(1, ge=0, le=1e9, description="disk space that uploads must leave free")
    retention_days: float | None = Field(
        None, gt=0, le=36_500, description="delete jobs and their results this long after they finish"
    )
    keep_scans: bool = Field(False, description="keep each uploaded scan with its results")
    tls_cert: Path | None = Field(None, description="serve HTTPS with this PEM certificate")
    tls_key: Path | None = Field(None, description="the certificate's private key, if in a separate file")

    @field_validator("default", mode="before")
    @classmethod
    def _split_assignments(cls, assignments: Any) -> Any:
        """Split the environment variable's value, which joins assignments with semicolons."""
        return assignments.split(";") if isinstance(assignments, str) else assignments

    @property
    def max_upload_bytes(self) -> int:
        """`max_upload_gb` in bytes."""
        return round(self.max_upload_gb * BYTES_PER_GB)

    @property
    def upload_limits_bytes(self) -> dict[Kind, int]:
        """The maximum size of a request body, by kind."""
        return {"ct": self.max_upload_bytes, "tape": MAX_TAPE_BYTES}

    @property
    def min_free_bytes(self) -> int:
        """`min_free_gb` in bytes."""
        return round(self.min_free_gb * BYTES_PER_GB)

    @property
    def max_voxels(self) -> int:
        """`max_gigavoxels` in voxels."""
        return round(self.max_gigavoxels * 1e9)


def read_config(flags: Mapping[str, Any]) -> ServeConfig:
    """Read each setting from its flag, or else from its environment variable, such as PLYSCOPE_JOBS_DIR.

    Parameters
    ----------
    flags
        Command-line values by field name. Other keys and empty values are ignored.

    Returns
    -------
    ServeConfig
        The validated settings.

    Raises
    ------
    InputError
        If a value is invalid.
    """
    values = {}
    for name in ServeConfig.model_fields:
        value = flags.get(name) or os.environ.get(f"PLYSCOPE_{name.upper()}")
        if value:
            values[name] = value
    return validate_input(ServeConfig, values)


def read_api_key() -> str | None:
    """Read the API key from the environment. It has no flag, since all users can read command lines."""
    api_key = os.environ.get(API_KEY_ENV_VAR, "").strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise InputError("must be printable ASCII, as it is sent in an HTTP header", API_KEY_ENV_VAR)
    return api_key or None
