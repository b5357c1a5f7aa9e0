"""Findings: the properties of a scan, other than its phase fractions, that bear on the verdict."""

from typing import Annotated

from pydantic import Field

from plyscope.core.schema import Record

OUT_OF_DISTRIBUTION_CODE = "out_of_distribution"
AMBIGUOUS_SPECIMEN_CODE = "ambiguous_specimen_boundary"
MAX_LOCATIONS = 10


class VoxelBox(Record):
    """A box of voxels. `start` and `stop` are (z, y, x) indices; `stop` is exclusive."""

    start: tuple[int, int, int]
    stop: tuple[int, int, int]


class Finding(Record):
    """One finding, and its largest possible effect on the measured fractions.

    The defaults describe a finding whose effect is unknown: every interval becomes 0 to 100%, and the
    verdict ``review``. A bounded effect only widens the intervals, so a ``fail`` that the finding cannot
    explain stands.

    Attributes
    ----------
    code
        The reason code.
    message
        A sentence that says what was found, and what the user can do about it.
    max_overestimate_percent, max_underestimate_percent
        By how many percentage points the finding can have raised, and lowered, a measured fraction.
    prevents_pass
        Whether a person must look at it even if all limits are met.
    count
        The number of occurrences, if they can be counted.
    locations
        The bounding boxes of the largest occurrences, largest first.
    largest_voxel_count
        The volume of the largest occurrence, if it could be a void.
    """

    code: str
    message: str
    max_overestimate_percent: Annotated[float, Field(ge=0, le=100)] = 100.0
    max_underestimate_percent: Annotated[float, Field(ge=0, le=100)] = 100.0
    prevents_pass: bool = False
    count: int | None = None
    locations: Annotated[list[VoxelBox], Field(max_length=MAX_LOCATIONS)] = Field(default_factory=list)
    largest_voxel_count: int | None = None

    @property
    def max_effect_percent(self) -> float:
        """The width that the finding adds to an interval."""
        return self.max_overestimate_percent + self.max_underestimate_percent

    @property
    def is_minor(self) -> bool:
        """Whether the finding only widens the intervals, and by under 0.1 percentage point."""
        return 0 < self.max_effect_percent < 0.1 and not self.prevents_pass

    @property
    def is_unbounded(self) -> bool:
        """Whether the finding leaves nothing of the measurements to rely on."""
        return self.max_overestimate_percent == self.max_underestimate_percent == 100


def create_domain_shift_finding(clauses: list[str]) -> Finding:
    """Create the finding for a scan that differs from the training data.

    Parameters
    ----------
    clauses
        The differences, each as a lower-case clause.

    Returns
    -------
    Finding
        An unbounded finding with `OUT_OF_DISTRIBUTION_CODE`.
    """
    message = f"The scan is unlike the model's training data: {'; '.join(clauses)}."
    return Finding(code=OUT_OF_DISTRIBUTION_CODE, message=message)
