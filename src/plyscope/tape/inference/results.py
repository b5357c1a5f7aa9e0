"""The results of `predict`, and their stored format. Lengths are in µm."""

from pathlib import Path

from pydantic import Field

from plyscope.core.ml.bundle import ModelIdentity
from plyscope.core.schema import FORMAT_1_PLYSCOPE_VERSION, Fields, Record, VersionedRecord
from plyscope.core.verdict import Check, Verdict, add_unspecified_reason_codes
from plyscope.tape.config import PredictConfig
from plyscope.tape.profiles import ProfileResult

RESULT_FILENAME = "result.json"


class PredictionFields(Record):
    """The fields that the results of a profile and of a specimen have in common.

    Attributes
    ----------
    tape_class
        The predicted class or ``"unknown"``, stored as ``class``. A model without a class head gives None
        instead of a class.
    probabilities
        The probability of each known class, or None if the model has no class head.
    descriptors
        The latent coordinates, which are comparable only within one model.
    step_um
        The plate travel between two values of a curve.
    dic, dic_simulated
        The predicted and the simulated degree of intimate contact (DIC), from 0 to 1. If the model has no
        DIC head, or its curve has too few steps for the profile, `dic` is the simulated curve.
    gap_percent
        δ_DIC between the two curves, or None if `dic` is the simulated curve.
    travel_um
        The simulated plate travel, keyed by the percentage of contact.
    verdict, reasons, reason_codes
        The verdict, its reasons as sentences, and the stable identifier of each reason.
    plyscope_version
        The version that computed the result.
    """

    tape_class: str | None = Field(alias="class")
    probabilities: dict[str, float] | None
    descriptors: list[float]
    step_um: float
    dic: list[float]
    dic_simulated: list[float]
    gap_percent: float | None
    travel_um: dict[str, float]
    verdict: Verdict
    reasons: list[str]
    reason_codes: list[str]
    plyscope_version: str


class ProfilePrediction(PredictionFields, ProfileResult):
    """The result for one profile. Values are means over its windows, except travels, which are maxima.

    Attributes
    ----------
    model
        The model that computed the result.
    windows
        The number of windows that cover the profile.
    nearest_class
        The most probable known class, even if `tape_class` is ``"unknown"``.
    novelty
        The scaled Mahalanobis distance to that class. Above 1, `tape_class` is ``"unknown"``.
    beyond_model
        Whether the simulated curve has more steps than the model's.
    travel_predicted_um
        As `travel_um`, from the predicted curve.
    """

    model: ModelIdentity
    windows: int
    nearest_class: str | None
    novelty: float
    beyond_model: bool
    travel_predicted_um: dict[str, float] | None


class Specimen(PredictionFields):
    """The result for all profiles of a specimen.

    The class is the profiles' most frequent one. The gap and the travels are medians, and the other
    values are means.

    Attributes
    ----------
    profiles
        The number of profiles.
    agreement
        The fraction of the profiles that have the specimen's class.
    class_counts
        The number of profiles per class, in descending order.
    travel_max_um
        As `travel_um`, but the maximum over the profiles.
    checks
        The outcome of each limit.
    units, notes
        The input's units, and remarks on how it was processed.
    """

    profiles: int
    agreement: float | None
    class_counts: dict[str, int]
    travel_max_um: dict[str, float]
    checks: list[Check]
    units: str
    notes: list[str]


def _migrate_from_version_1(fields: Fields) -> Fields:
    """Add `reason_codes` and `plyscope_version`, which format version 1 lacks."""
    version = {"plyscope_version": FORMAT_1_PLYSCOPE_VERSION}
    return {
        **fields,
        **version,
        "specimen": add_unspecified_reason_codes(fields["specimen"]) | version,
        "profiles": [add_unspecified_reason_codes(profile) | version for profile in fields["profiles"]],
    }


class Prediction(VersionedRecord):
    """The content of result.json: the results of one specimen and of each of its profiles.

    Attributes
    ----------
    source
        The input file, or None for profiles that were passed as arrays.
    """

    migrations = {1: _migrate_from_version_1}  # noqa: RUF012

    format_version: int = 2
    plyscope_version: str
    model: ModelIdentity
    source: str | None
    settings: PredictConfig
    specimen: Specimen
    profiles: list[ProfilePrediction]


def load_result(path: Path | str) -> Prediction:
    """Load a stored prediction of any released format version.

    Parameters
    ----------
    path
        A result.json, or the directory that contains it.

    Returns
    -------
    Prediction
        The prediction in the current format. The reasons of a version 1 file have the code ``unspecified``.

    Raises
    ------
    InputError
        If the file is missing, is not a tape result, or has a newer format version.
    """
    path = Path(path)
    return Prediction.load_file(path / RESULT_FILENAME if path.is_dir() else path)
