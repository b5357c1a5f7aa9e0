"""Prediction of class, descriptors, DIC curve and verdict, for each profile and for the specimen."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from plyscope import __version__
from plyscope.core.ml.bundle import ModelIdentity
from plyscope.core.verdict import Check, Reason, compute_verdict
from plyscope.tape.bundle import TapeManifest, TapeModel
from plyscope.tape.config import PredictConfig
from plyscope.tape.datasets.dataset import UNKNOWN_CLASS
from plyscope.tape.inference.acceptance import (
    collect_model_review_reasons,
    collect_profile_review_reasons,
    evaluate_limits,
    resolve_expected_class,
)
from plyscope.tape.inference.aggregation import ProfileOutputs, compute_profile_outputs
from plyscope.tape.inference.results import Prediction, PredictionFields, ProfilePrediction, Specimen
from plyscope.tape.networks.novelty import NOVELTY_THRESHOLD
from plyscope.tape.preprocessing.resampling import count_resampled_points, is_same_spacing
from plyscope.tape.preprocessing.windows import check_geometry_compatibility
from plyscope.tape.profiles import Profiles, attach_error_source
from plyscope.tape.simulation.dic_curves import compute_mean_curve, key_by_contact_level, round_to_list
from plyscope.tape.types import FloatArray

_SYNTHETIC_MODEL_NOTE = "The model was trained on the synthetic sample."
_BEYOND_MODEL_NOTE = "{subject} more steps than the model was trained for, so `dic` is the simulated curve."


class _RequestContext(NamedTuple):
    """One request, with the review reasons and notes that apply to all of its profiles."""

    manifest: TapeManifest
    identity: ModelIdentity
    profiles: Profiles
    config: PredictConfig
    review_reasons: list[Reason]
    notes: list[str]


def predict(model: TapeModel, profiles: Profiles, config: PredictConfig | None = None) -> Prediction:
    """Predict the class, descriptors and DIC curve of a specimen, and check it against limits.

    Parameters
    ----------
    model
        A model from `load_model`.
    profiles
        The specimen's profiles, from `read_profiles` or `make_profiles`.
    config
        The limits, and names for the report. Without a limit the verdict is ``"review"``.

    Returns
    -------
    Prediction
        The results of the specimen and of each profile.

    Raises
    ------
    InputError
        If a profile is too short or too coarse for the model or cannot be simulated, or if the model does
        not have the expected class.
    """
    with attach_error_source(profiles):
        return predict_many(model, [(profiles, config or PredictConfig())])[0]


def predict_many(model: TapeModel, requests: Sequence[tuple[Profiles, PredictConfig]]) -> list[Prediction]:
    """Predict several specimens, batching the profiles of all requests that have the same spacing.

    Parameters
    ----------
    model
        A model from `load_model`.
    requests
        The `profiles` and `config` arguments of `predict`, per specimen.

    Returns
    -------
    list of Prediction
        For each request, the same result as from `predict`.

    Raises
    ------
    InputError
        If `predict` would raise it for any request.
    """
    manifest = model.manifest
    configs = [resolve_expected_class(config, manifest) for _, config in requests]
    heights_by_spacing: defaultdict[float, list[FloatArray]] = defaultdict(list)
    for profiles, _ in requests:
        check_geometry_compatibility(profiles, manifest)
        heights_by_spacing[profiles.spacing_um] += profiles.lines
    outputs_by_spacing = {
        spacing_um: iter(compute_profile_outputs(model, heights_um, spacing_um))
        for spacing_um, heights_um in heights_by_spacing.items()
    }
    predictions = []
    for (profiles, _), config in zip(requests, configs, strict=True):
        outputs = [next(outputs_by_spacing[profiles.spacing_um]) for _ in profiles.lines]
        predictions.append(_build_prediction(manifest, profiles, config, outputs))
    return predictions


def _build_prediction(
    manifest: TapeManifest, profiles: Profiles, config: PredictConfig, outputs: list[ProfileOutputs]
) -> Prediction:
    context = _RequestContext(
        manifest=manifest,
        identity=manifest.identity,
        profiles=profiles,
        config=config,
        review_reasons=collect_model_review_reasons(manifest, config, profiles.synthetic),
        notes=_collect_notes(manifest, profiles),
    )
    results = [_build_profile_result(context, index, output) for index, output in enumerate(outputs)]
    return Prediction(
        plyscope_version=__version__,
        model=context.identity,
        source=profiles.source,
        settings=config,
        specimen=_build_specimen_result(context, outputs, results),
        profiles=results,
    )


def _collect_notes(manifest: TapeManifest, profiles: Profiles) -> list[str]:
    notes, model_spacing_um = list(profiles.notes), manifest.spacing_um
    if not is_same_spacing(profiles.spacing_um, model_spacing_um):
        notes.append(f"Resampled from {profiles.spacing_um:g} µm to the model's {model_spacing_um:g} µm.")
    min_points = min(map(len, profiles.lines))
    if count_resampled_points(min_points, profiles.spacing_um, model_spacing_um) < manifest.points:
        notes.append(
            f"Profiles shorter than the model's {manifest.points} points are mirrored at their ends."
        )
    return [*notes, _SYNTHETIC_MODEL_NOTE] if manifest.synthetic else notes


def _build_profile_result(context: _RequestContext, index: int, output: ProfileOutputs) -> ProfilePrediction:
    manifest, profiles, config, notes = context.manifest, context.profiles, context.config, context.notes
    probabilities = _key_by_class(output.probabilities, manifest.classes)
    nearest_class = None if probabilities is None else max(probabilities, key=probabilities.__getitem__)
    tape_class = UNKNOWN_CLASS if output.novelty > NOVELTY_THRESHOLD else nearest_class
    travel_um, predicted_um = key_by_contact_level(output.travel_um), output.travel_predicted_um
    checks = evaluate_limits(config, [tape_class], probabilities, [travel_um[str(config.contact_level)]])
    filled_fraction = profiles.filled_points[index] / len(profiles.lines[index])
    review_reasons = collect_profile_review_reasons(tape_class, output.gap_percent, filled_fraction)
    if output.is_beyond_model:
        notes = [*notes, _BEYOND_MODEL_NOTE.format(subject="The profile needs")]
    fields = {
        **profiles.get_result_fields(index),
        **_build_verdict_fields(checks, context.review_reasons + review_reasons),
        "class": tape_class,
        "notes": notes,
        "model": context.identity,
        "windows": output.window_count,
        "nearest_class": nearest_class,
        "novelty": round(output.novelty, 4),
        "probabilities": probabilities,
        "descriptors": round_to_list(output.descriptors),
        "step_um": manifest.contact.cell_height,
        "dic": round_to_list(output.dic),
        "dic_simulated": round_to_list(output.dic_simulated),
        "gap_percent": output.gap_percent,
        "beyond_model": output.is_beyond_model,
        "travel_um": travel_um,
        "travel_predicted_um": None if predicted_um is None else key_by_contact_level(predicted_um),
        "plyscope_version": __version__,
    }
    return ProfilePrediction.model_validate(fields)


def _build_specimen_result(
    context: _RequestContext, outputs: list[ProfileOutputs], results: list[ProfilePrediction]
) -> Specimen:
    profiles, config, notes = context.profiles, context.config, context.notes
    predicted_classes = [result.tape_class for result in results]
    if len(results) > 1:
        fields = _aggregate_profiles(context.manifest, outputs, predicted_classes)
    else:
        fields = {name: getattr(results[0], name) for name in PredictionFields.model_fields}
    tape_class = fields["tape_class"]
    travels_um = [result.travel_um[str(config.contact_level)] for result in results]
    checks = evaluate_limits(config, predicted_classes, fields["probabilities"], travels_um)
    filled_fraction = sum(profiles.filled_points) / sum(map(len, profiles.lines))
    review_reasons = collect_profile_review_reasons(tape_class, fields["gap_percent"], filled_fraction)
    if beyond_count := sum(output.is_beyond_model for output in outputs):
        notes = [*notes, _BEYOND_MODEL_NOTE.format(subject=f"{beyond_count} of {len(results)} profiles need")]
    fields |= {
        **_build_verdict_fields(checks, context.review_reasons + review_reasons),
        "profiles": len(results),
        "agreement": predicted_classes.count(tape_class) / len(results) if tape_class else None,
        "class_counts": dict(Counter(filter(None, predicted_classes)).most_common()),
        "travel_max_um": {
            level: max(result.travel_um[level] for result in results) for level in results[0].travel_um
        },
        "checks": checks,
        "units": profiles.units,
        "notes": notes,
        "plyscope_version": __version__,
    }
    return Specimen.model_validate(fields)


def _build_verdict_fields(checks: list[Check], review_reasons: list[Reason]) -> dict[str, Any]:
    verdict, reasons = compute_verdict(checks, review_reasons)
    return {
        "verdict": verdict,
        "reasons": [reason.message for reason in reasons],
        "reason_codes": [reason.code for reason in reasons],
    }


def _aggregate_profiles(
    manifest: TapeManifest, outputs: list[ProfileOutputs], predicted_classes: list[str | None]
) -> dict[str, Any]:
    """Return the measured `PredictionFields` of a specimen with several profiles."""
    probabilities = [output.probabilities for output in outputs if output.probabilities is not None]
    mean_probabilities = np.mean(probabilities, axis=0) if probabilities else None
    gaps = [output.gap_percent for output in outputs if output.gap_percent is not None]
    return {
        "tape_class": Counter(predicted_classes).most_common(1)[0][0],
        "probabilities": _key_by_class(mean_probabilities, manifest.classes),
        "descriptors": round_to_list(np.mean([output.descriptors for output in outputs], axis=0)),
        "step_um": manifest.contact.cell_height,
        "dic": round_to_list(compute_mean_curve([output.dic for output in outputs])),
        "dic_simulated": round_to_list(compute_mean_curve([output.dic_simulated for output in outputs])),
        "gap_percent": round(median(gaps), 4) if gaps else None,
        "travel_um": key_by_contact_level(np.median([output.travel_um for output in outputs], axis=0)),
    }


def _key_by_class(values: FloatArray | None, classes: list[str]) -> dict[str, float] | None:
    return None if values is None else dict(zip(classes, round_to_list(values), strict=True))
