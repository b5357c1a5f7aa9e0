"""Selection of the model to serve: the highest control MCC or, within a tolerance, the fewest operations."""

from collections.abc import Sequence
from pathlib import Path

import torch
from pydantic import ConfigDict, Field
from torch.utils.flop_counter import FlopCounterMode

from plyscope.core.ml.bundle import read_manifest
from plyscope.core.schema import Record, VersionedRecord
from plyscope.ct.bundle import load_model
from plyscope.ct.datasets.patch import Dataset
from plyscope.ct.study.grid import resolve_architectures
from plyscope.ct.study.results import RESULT_FILENAME, RESULT_FORMAT_VERSION
from plyscope.ct.study.scoring import check_model_phases
from plyscope.ct.workflows.evaluate import score_regions


class Candidate(Record):
    """A bundle with the figures that the selection compares. `kflop_per_voxel` includes the tile overlap."""

    directory: Path = Field(alias="folder")
    architecture: str
    training_patches: int
    control_mcc: float
    kflop_per_voxel: float


class _StoredEntry(Record):
    model_config = ConfigDict(extra="ignore")

    directory: str | None = Field(alias="folder")
    converged: bool


class _StoredResult(VersionedRecord):
    """The fields of a study's result.json that the selection reads."""

    model_config = ConfigDict(extra="ignore")

    format_version: int = RESULT_FORMAT_VERSION
    models: list[_StoredEntry]


def find_eligible_bundles(study_directory: Path, architecture_names: Sequence[str]) -> list[Path]:
    """Find the bundles of a finished study that converged and have an allowed architecture.

    Parameters
    ----------
    study_directory
        The study's output directory.
    architecture_names
        The allowed architectures or families.

    Returns
    -------
    list
        The bundles' directories.

    Raises
    ------
    InputError
        If a name is unknown, or the study's result is missing or damaged.
    """
    architectures = resolve_architectures(architecture_names)
    entries = _StoredResult.load_file(study_directory / RESULT_FILENAME).models
    bundles = [study_directory / entry.directory for entry in entries if entry.directory and entry.converged]
    return [bundle for bundle in bundles if read_manifest(bundle)["architecture"] in architectures]


def compute_control_mcc(bundle: Path, dataset: Dataset) -> float:
    """Score a model on the control set, as `ct evaluate` does.

    Parameters
    ----------
    bundle
        The model's directory.
    dataset
        The dataset with the control set.

    Returns
    -------
    float
        The mean MCC over the phases.

    Raises
    ------
    InputError
        If the bundle is invalid, or its phases are not the dataset's.
    """
    model = load_model(bundle)
    check_model_phases(model, dataset.phases, bundle)
    return score_regions(model, {"control": dataset.control})[0].mean_mcc


def evaluate_candidate(bundle: Path, dataset: Dataset) -> Candidate:
    """Measure a model's control MCC and its cost.

    The cost is an operation count, since a timing would make the selection depend on the machine's load.

    Parameters
    ----------
    bundle
        The model's directory.
    dataset
        The dataset with the control set.

    Returns
    -------
    Candidate
        The input for `select_candidate`.
    """
    manifest = load_model(bundle).manifest
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        image = torch.zeros(1, 1, 32, 32)
        manifest.build_network().eval()(image)
    overlap_factor = (1 + 2 * manifest.tiling.margin / manifest.tiling.size) ** 2
    return Candidate(
        directory=bundle,
        architecture=manifest.architecture,
        training_patches=manifest.training_data.train_patches,
        control_mcc=compute_control_mcc(bundle, dataset),
        kflop_per_voxel=overlap_factor * counter.get_total_flops() / image.numel() / 1000,
    )


def select_candidate(candidates: Sequence[Candidate], mcc_tolerance: float) -> Candidate:
    """Select the cheapest candidate whose control MCC is close to the highest.

    Parameters
    ----------
    candidates
        At least one candidate.
    mcc_tolerance
        The largest accepted difference from the highest control MCC.

    Returns
    -------
    Candidate
        The one with the fewest operations. Ties go to the larger training set, then to the higher MCC.
    """
    min_mcc = max(candidate.control_mcc for candidate in candidates) - mcc_tolerance
    return min(
        (candidate for candidate in candidates if candidate.control_mcc >= min_mcc),
        key=lambda candidate: (
            candidate.kflop_per_voxel,
            -candidate.training_patches,
            -candidate.control_mcc,
        ),
    )
