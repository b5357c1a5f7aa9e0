"""The manifest of a CT model bundle, and the loading of a bundle."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field

from plyscope.core.errors import wrap_read_errors
from plyscope.core.ml.bundle import Manifest, load_bundle
from plyscope.core.schema import Fields, Record
from plyscope.ct.imaging.tiling import Tiling
from plyscope.ct.inference.predictor import Predictor
from plyscope.ct.intensity.default_domain_shift import DEFAULT_DOMAIN_SHIFT_TEST
from plyscope.ct.intensity.domain_shift import DomainShiftTest
from plyscope.ct.intensity.statistics import IntensityReference
from plyscope.ct.metrics.error_model import ErrorModel
from plyscope.ct.networks import build_network
from plyscope.ct.networks.base import SegmentationNetwork


class TrainingDataSummary(Record):
    """The patch counts of a model's dataset, and each phase's percentage of the labelled training pixels."""

    train_patches: int
    control_patches: int
    fraction_percent: dict[str, float]


def _migrate_from_version_1(fields: Fields) -> Fields:
    return fields | {"domain_shift": DEFAULT_DOMAIN_SHIFT_TEST.model_dump()}


class CtManifest(Manifest):
    """The manifest of a CT model.

    Attributes
    ----------
    width, batch_norm
        The arguments of the architecture.
    phases
        The phase names in label order, starting with the background.
    cutoffs
        The minimum probability of each phase but the background, by name.
    tiling
        The tiles for large images.
    pixel_size_um
        The (y, x) pixel size of the training patches, if they state one.
    intensity
        The intensity statistics of the training patches, to which scans are calibrated.
    domain_shift
        The test of a scan's deviations from `intensity`.
    error_models
        The error model of each phase's fraction by name, and of the porosity under `POROSITY_KEY`.
    training_data
        A summary of the dataset.
    """

    migrations = {1: _migrate_from_version_1}  # noqa: RUF012

    format_version: int = 2
    kind: Literal["ct"] = "ct"
    width: float
    batch_norm: bool
    phases: list[str]
    cutoffs: dict[str, float]
    tiling: Tiling
    pixel_size_um: tuple[float, float] | None
    intensity: Annotated[IntensityReference, Field(alias="grey")]
    domain_shift: DomainShiftTest
    error_models: Annotated[dict[str, ErrorModel], Field(alias="errors")]
    training_data: TrainingDataSummary

    def build_network(self) -> SegmentationNetwork:
        """Build the model's network, with random weights."""
        return build_network(self.architecture, len(self.phases), self.width, self.batch_norm)


@dataclass(frozen=True)
class Model:
    """A loaded CT model. Threads may share an instance."""

    manifest: CtManifest
    predictor: Predictor

    @property
    def cutoffs(self) -> list[float]:
        """The minimum probability of each phase but the background, in label order."""
        return [self.manifest.cutoffs[name] for name in self.manifest.phases[1:]]


ModelSource = Model | str | PathLike[str]


def load_model(source: ModelSource, *, exact: bool = False) -> Model:
    """Load a CT model.

    Parameters
    ----------
    source
        The directory of a bundle. A `Model` is returned unchanged.
    exact
        Whether to compute in float32, instead of the fastest precision that the processor has.

    Returns
    -------
    Model
        The model.

    Raises
    ------
    InputError
        If `source` is not an intact CT bundle, or its weights do not fit its architecture.
    """
    if isinstance(source, Model):
        return source
    manifest, weights = load_bundle(Path(source), CtManifest)
    with torch.random.fork_rng([]):  # the initial weights must not advance the caller's generator
        network = manifest.build_network()
    with wrap_read_errors(source, "a CT model", "Retrain the model", errors=(RuntimeError,)):
        network.load_state_dict(weights)
    return Model(manifest, Predictor(network, manifest.tiling, exact=exact))
