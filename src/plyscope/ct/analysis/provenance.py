"""The origin and the uncertainty of a label volume, as stored in the header of ``labels.tif``."""

from typing import Annotated, Self

from pydantic import Field

from plyscope.core.errors import InputError, Source
from plyscope.core.ml.bundle import ModelIdentity
from plyscope.core.schema import Fields, VersionedRecord
from plyscope.ct.findings import AMBIGUOUS_SPECIMEN_CODE, Finding, VoxelBox, create_domain_shift_finding
from plyscope.ct.metrics.error_model import ErrorModel

_HEADER_PREFIX = "plyscope labels = "


def _migrate_from_version_1(fields: Fields) -> Fields:
    fields, findings = dict(fields), []
    if clauses := fields.pop("unlike_training", []):
        findings.append(create_domain_shift_finding(clauses))
    if percent := fields.pop("doubtful_percent", 0):
        message = f"About {percent:.2g}% of the volume counts as specimen but may be air."
        bounds = {"max_overestimate_percent": percent, "max_underestimate_percent": 0}
        findings.append(Finding(code=AMBIGUOUS_SPECIMEN_CODE, message=message, **bounds))
    return fields | {"findings": findings}


class PieceCounts(VoxelBox):
    """The bounding box of one separate piece, and its number of voxels of each phase, by label."""

    voxel_counts: list[int]


class Provenance(VersionedRecord):
    """What `measure` needs to give stored labels the intervals and review reasons that `segment` gave them.

    Attributes
    ----------
    phases
        The phase names by label, starting with the background.
    model
        The model that produced the labels, if any.
    error_models
        The model's held-out errors by phase name. Empty if the labels are taken as exact.
    synthetic_scan
        Whether the scan is a synthetic sample.
    findings
        What else bears on the verdict, such as a domain shift or an artifact.
    specimen_method
        How the specimen was delimited.
    pieces
        The specimen's separate pieces, largest first; empty if it is one piece.
    are_pieces_stated
        Whether the user confirmed the pieces. Otherwise they may be fragments of one part, or a holder.
    rim_fraction
        The fraction of the specimen that is too close to the air to be classified, and is filled in.
    """

    migrations = {1: _migrate_from_version_1}  # noqa: RUF012

    format_version: int = 2
    phases: Annotated[list[str], Field(min_length=2)]
    model: ModelIdentity | None = None
    error_models: dict[str, ErrorModel] = Field(default_factory=dict, alias="errors")
    synthetic_scan: bool = False
    findings: list[Finding] = Field(default_factory=list)
    specimen_method: Annotated[str, Field(alias="specimen")] = "every voxel that is not 255 in the labels"
    pieces: list[PieceCounts] = Field(default_factory=list)
    are_pieces_stated: bool = False
    rim_fraction: Annotated[float, Field(alias="rim_share")] = 0.0

    @property
    def is_model_invalid(self) -> bool:
        """Whether a model of the synthetic sample labelled a real scan."""
        return bool(self.model and self.model.synthetic and not self.synthetic_scan)

    def format_header(self) -> str:
        """Return the line to store in the free text of a TIFF header."""
        return _HEADER_PREFIX + self.model_dump_json()

    @classmethod
    def parse_header(cls, header: str, source: Source = None) -> Self | None:
        """Load the provenance from the free text of a TIFF header.

        Parameters
        ----------
        header
            The text, which may have other lines too.
        source
            The file that it comes from, for error messages.

        Returns
        -------
        Provenance or None
            None if plyscope did not write the labels.

        Raises
        ------
        InputError
            If the stored provenance is invalid, or has a newer format version.
        """
        content = header.partition(_HEADER_PREFIX)[2].partition("\n")[0]
        if not content:
            return None
        try:
            return cls.load_json(content, source)
        except InputError as error:
            hint = error.hint or "Segment the scan again"
            raise InputError(f"invalid provenance in the header: {error.cause}", source, hint) from error
