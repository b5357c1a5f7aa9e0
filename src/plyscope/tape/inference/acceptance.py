"""Limit checks and review reasons. A single profile is evaluated as a specimen with one profile."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

from plyscope.core.errors import InputError, make_unknown_name_error
from plyscope.core.verdict import Check, Reason, Verdict, compare_to_limit
from plyscope.tape.bundle import TapeManifest
from plyscope.tape.config import PredictConfig
from plyscope.tape.datasets.dataset import UNKNOWN_CLASS
from plyscope.tape.profiles import MAX_TRUSTED_FILLED_FRACTION

MIN_AGREEMENT = 0.8
MIN_PROBABILITY = 0.8
MIN_ACCURACY = 0.9
MAX_GAP_PERCENT = 5.0
_TRAVEL_REASON_CODES: dict[Verdict, str] = {
    "pass": "travel_within_limit",
    "fail": "travel_over_limit",
    "review": "travel_inconclusive",
}


def resolve_expected_class(config: PredictConfig, manifest: TapeManifest) -> PredictConfig:
    """Match `config.expected_class` to a class of the model, ignoring case and surrounding whitespace.

    Parameters
    ----------
    config
        The prediction settings.
    manifest
        The model's manifest.

    Returns
    -------
    PredictConfig
        The settings, with the expected class spelled as in `manifest.classes`.

    Raises
    ------
    InputError
        If the model has no class head, or the name does not identify exactly one class.
    """
    expected_class = config.expected_class
    if expected_class is None:
        return config
    if "accuracy" not in manifest.scores:
        cause = f"the architecture {manifest.architecture!r} predicts no class"
        raise InputError(cause, hint="Omit --expected-class")
    if expected_class in manifest.classes:
        return config
    matches = [name for name in manifest.classes if name.casefold() == expected_class.strip().casefold()]
    if len(matches) != 1:
        raise make_unknown_name_error("class", expected_class, manifest.classes)
    return config.model_copy(update={"expected_class": matches[0]})


def evaluate_limits(
    config: PredictConfig,
    predicted_classes: Sequence[str | None],
    probabilities: dict[str, float] | None,
    travels_um: Sequence[float],
) -> list[Check]:
    """Check a specimen against the expected class and the travel limit.

    Parameters
    ----------
    config
        The limits.
    predicted_classes
        The class of each profile.
    probabilities
        The mean probability of each known class, or None if the model has no class head.
    travels_um
        The simulated plate travel of each profile to `config.contact_level`.

    Returns
    -------
    list of Check
        One check per limit that is set.

    Examples
    --------
    >>> [check] = evaluate_limits(PredictConfig(max_travel="8um"), [None] * 3, None, [6.0, 7.0, 9.0])
    >>> check.outcome, check.reason_code
    ('review', 'travel_inconclusive')
    """
    checks = []
    if config.expected_class is not None and probabilities is not None:
        class_counts = Counter(filter(None, predicted_classes))
        checks.append(_check_class(config.expected_class, class_counts, probabilities))
    if config.max_travel is not None:
        checks.append(_check_travel(config.max_travel, config.contact_level, travels_um))
    return checks


def _check_class(expected_class: str, class_counts: Counter[str], probabilities: dict[str, float]) -> Check:
    predicted_class, count = class_counts.most_common(1)[0]
    total = class_counts.total()
    measured = predicted_class if total == 1 else f"{predicted_class} in {count} of {total} profiles"
    outcome: Verdict
    if predicted_class == UNKNOWN_CLASS:
        outcome, code = "review", "class_unknown"
        message = f"The class is {measured}, where {expected_class} is expected."
    elif count < MIN_AGREEMENT * total or probabilities[predicted_class] < MIN_PROBABILITY:
        outcome, code = "review", "class_inconclusive"
        message = (
            f"The class is uncertain: {measured}, with probability {probabilities[predicted_class]:.0%}."
        )
    elif predicted_class == expected_class:
        outcome, code = "pass", "class_match"
        message = f"The class is {measured}, as expected."
    else:
        outcome, code = "fail", "class_mismatch"
        message = f"The class is {measured}, not {expected_class}."
    return Check(
        name="Class",
        measured=measured,
        limit=expected_class,
        origin="--expected-class",
        outcome=outcome,
        reason=message,
        reason_code=code,
    )


def _check_travel(limit_um: float, contact_level: int, travels_um: Sequence[float]) -> Check:
    """Pass if the maximum travel is within `limit_um`, and fail if the median is over it."""
    median_um, max_um = median(travels_um), max(travels_um)
    outcome = compare_to_limit(median_um, max_um, limit_um)
    name, limit = f"Plate travel to {contact_level}% contact", f"{limit_um:g} µm"
    relation = "within" if outcome == "pass" else "over"
    if len(travels_um) == 1:
        measured = f"{median_um:g} µm"
        message = f"{name} is {measured}, {relation} the limit of {limit}."
    else:
        measured = f"median {median_um:.3f} µm, longest {max_um:.3f} µm"
        count = len(travels_um) if outcome == "pass" else sum(travel > limit_um for travel in travels_um)
        count_text = f"{count} of {len(travels_um)} profiles"
        message = f"{name} is {relation} the limit of {limit} in {count_text} ({measured})."
    return Check(
        name=name,
        measured=measured,
        limit=limit,
        origin="--max-travel",
        outcome=outcome,
        reason=message,
        reason_code=_TRAVEL_REASON_CODES[outcome],
    )


def collect_model_review_reasons(
    manifest: TapeManifest, config: PredictConfig, is_synthetic_input: bool
) -> list[Reason]:
    """List the reasons why the model is unsuitable for a verdict.

    Parameters
    ----------
    manifest
        The model's manifest.
    config
        The prediction settings. The model's validation matters only if a class is expected.
    is_synthetic_input
        Whether the profiles come from the synthetic sample.

    Returns
    -------
    list of Reason
        Each forces the verdict ``"review"``.
    """
    reasons = []
    if manifest.synthetic and not is_synthetic_input:
        message = "The model was trained on the synthetic sample, so it is not valid for real tape."
        reasons.append(Reason("synthetic_model", message))
    if config.expected_class is not None:
        if manifest.settings["split"] == "random":
            message = "The model was not validated on held-out specimens (it has the random split)."
            reasons.append(Reason("model_not_validated", message))
        elif (accuracy := manifest.scores["accuracy"]) < MIN_ACCURACY:
            message = (
                f"The model's accuracy on held-out profiles is {accuracy:.0%} (minimum {MIN_ACCURACY:.0%})."
            )
            reasons.append(Reason("low_model_accuracy", message))
    return reasons


def collect_profile_review_reasons(
    tape_class: str | None, gap_percent: float | None, filled_fraction: float
) -> list[Reason]:
    """List the reasons why the result of a profile or a specimen is unreliable.

    Parameters
    ----------
    tape_class
        The predicted class.
    gap_percent
        δ_DIC between the predicted and the simulated curve, or None without a predicted curve.
    filled_fraction
        The fraction of the points that were interpolated, from 0 to 1.

    Returns
    -------
    list of Reason
        Each forces the verdict ``"review"``.
    """
    reasons = []
    if filled_fraction > MAX_TRUSTED_FILLED_FRACTION:
        message = (
            f"{filled_fraction:.0%} of the points were not measured "
            f"(limit {MAX_TRUSTED_FILLED_FRACTION:.0%}), so peaks may be missing."
        )
        reasons.append(Reason("too_many_filled_points", message))
    if tape_class == UNKNOWN_CLASS:
        message = "The roughness matches no class of the model: check the tape, the units and the axis."
        reasons.append(Reason("out_of_distribution", message))
    if gap_percent is not None and gap_percent > MAX_GAP_PERCENT:
        message = (
            f"The predicted DIC curve differs from the simulated one by {gap_percent:.1f}% "
            f"(limit {MAX_GAP_PERCENT:g}%)."
        )
        reasons.append(Reason("dic_curve_mismatch", message))
    return reasons
