"""The scores of a model on annotated patches, as stored by ``ct evaluate``."""

from typing import Annotated

import numpy as np
from pydantic import Field

from plyscope.core.ml.bundle import ModelIdentity
from plyscope.core.schema import FORMAT_1_PLYSCOPE_VERSION, Fields, VersionedRecord
from plyscope.ct.metrics.confusion import PhaseScore


def _migrate_from_version_1(fields: Fields) -> Fields:
    return fields | {"plyscope_version": FORMAT_1_PLYSCOPE_VERSION}


class Evaluation(VersionedRecord):
    """The scores of a model on one split.

    Attributes
    ----------
    plyscope_version
        The version that computed the scores.
    model
        The evaluated model.
    patch_count
        The number of annotated patches.
    phases
        The scores by phase, pooled over all patches.
    regions
        The scores by region and then by phase. Empty unless the split has several regions.
    """

    migrations = {1: _migrate_from_version_1}  # noqa: RUF012

    format_version: int = 2
    plyscope_version: str
    model: ModelIdentity
    patch_count: Annotated[int, Field(alias="patches")]
    phases: dict[str, PhaseScore]
    regions: dict[str, dict[str, PhaseScore]]

    @property
    def mean_mcc(self) -> float:
        """The mean MCC over the phases for which it is defined, or 0 if there are none."""
        return float(np.mean([score.mcc for score in self.phases.values() if score.mcc is not None] or [0]))
