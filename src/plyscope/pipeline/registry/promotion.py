"""The rules by which a version becomes the champion: by score, by manual promotion, or by rollback."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from plyscope.core.errors import InputError
from plyscope.core.ml.bundle import read_manifest
from plyscope.core.schema import Record
from plyscope.pipeline.paths import get_store_directory
from plyscope.pipeline.registry.export import (
    export_version,
    register_existing_export,
    require_replaceable_export,
)
from plyscope.pipeline.registry.store import CHAMPION_ALIAS, ModelRegistry
from plyscope.pipeline.tracking.client import create_client

log = logging.getLogger(__name__)

type Scorer = Callable[[Path], float]


class VersionSummary(Record):
    """A registered version, as `plyscope promote --list` shows it."""

    version: int
    architecture: str
    hash: str
    synthetic: bool
    champion: bool


class PromotionDecision(Record):
    """The outcome of a registration, a promotion or a rollback.

    Attributes
    ----------
    kind
        The model kind: ``"ct"`` or ``"tape"``.
    candidate, champion
        The numbers of the version that was considered, and of the resulting champion.
    reason
        Why that version is the champion.
    candidate_score, former_score
        The scores of the candidate and of the previous champion, if they were computed.
    """

    kind: str
    candidate: int
    champion: int
    reason: str
    candidate_score: float | None = None
    former_score: float | None = None

    def __str__(self) -> str:
        return f"The {self.kind} champion is version {self.champion}: {self.reason}."


class _Comparison(NamedTuple):
    should_promote: bool
    reason: str
    candidate_score: float | None = None
    champion_score: float | None = None


def register_candidate(bundle: Path, score_bundle: Scorer) -> PromotionDecision:
    """Register a bundle, make it the champion if it is no worse, and export the resulting champion.

    A model trained on real data outranks one trained on the synthetic sample, whatever their scores.
    A manually chosen champion is only compared to versions that were registered after that choice.

    Parameters
    ----------
    bundle
        The candidate's directory.
    score_bundle
        Scores a bundle on the current control data; higher is better. It raises `InputError` if the
        bundle is incompatible with that data.

    Returns
    -------
    PromotionDecision
        The resulting champion, and the reason.

    Raises
    ------
    InputError
        If `bundle` is invalid or cannot be scored, or the export directory holds the user's files.
    """
    with _open_registry(str(read_manifest(bundle).get("kind"))) as registry:
        candidate = registry.register_bundle(bundle)
        comparison = _compare_to_champion(registry, candidate, score_bundle)
        if comparison.should_promote:
            registry.set_champion(candidate, manual=False)
        decision = _export_champion(registry, candidate, comparison.reason)
    decision.candidate_score, decision.former_score = comparison.candidate_score, comparison.champion_score
    log.info("%s", decision)
    return decision


def promote_version(kind: str, reference: str) -> PromotionDecision:
    """Make a version the champion regardless of its score, and export it.

    Parameters
    ----------
    kind
        The model kind: ``"ct"`` or ``"tape"``.
    reference
        A version number, ``"latest"``, ``"champion"`` (to export it again), or the directory of a
        bundle to register.

    Returns
    -------
    PromotionDecision
        The new champion.

    Raises
    ------
    InputError
        If `reference` is neither a registered version nor a valid bundle of `kind`.
    """
    with _open_registry(kind) as registry:
        number = _resolve_reference(registry, reference)
        registry.set_champion(number, manual=reference != CHAMPION_ALIAS)
        return _export_champion(registry, number, "it was promoted manually")


def roll_back_champion(kind: str) -> PromotionDecision:
    """Restore the previous champion, and export it. Each call goes back one more champion.

    Parameters
    ----------
    kind
        The model kind: ``"ct"`` or ``"tape"``.

    Returns
    -------
    PromotionDecision
        The restored champion.

    Raises
    ------
    InputError
        If there is no previous champion, or its stored bundle is missing or damaged.
    """
    with _open_registry(kind) as registry:
        champion, history = registry.get_champion(), registry.get_champion_history()
        if champion is None or not history:
            hint = "Choose a version with `plyscope promote`"
            raise InputError(f"there is no previous {kind} champion", hint=hint)
        registry.set_champion(history[-1], manual=True, history=history[:-1])
        return _export_champion(registry, history[-1], f"version {champion} was rolled back")


def list_versions(kind: str) -> list[VersionSummary]:
    """List the registered versions.

    Parameters
    ----------
    kind
        The model kind: ``"ct"`` or ``"tape"``.

    Returns
    -------
    list of VersionSummary
        By ascending version number.
    """
    with _open_registry(kind) as registry:
        champion = registry.get_champion()
        return [
            VersionSummary.model_validate(
                {"version": number, "champion": number == champion}
                | {key: version.tags[key] for key in ("architecture", "hash", "synthetic")}
            )
            for number, version in registry.get_versions().items()
        ]


@contextmanager
def _open_registry(kind: str) -> Iterator[ModelRegistry]:
    """Lock the registry against other processes, and reconcile it with the existing export."""
    require_replaceable_export(kind)
    client = create_client()
    with FileLock(get_store_directory() / "registry.lock"):
        registry = ModelRegistry(client, kind)
        register_existing_export(registry)
        yield registry


def _resolve_reference(registry: ModelRegistry, reference: str) -> int:
    """Return the version number that `reference` denotes, registering it if it is a directory."""
    versions = registry.get_versions()
    if reference == "latest":
        number = max(versions, default=None)
    elif reference == CHAMPION_ALIAS:
        number = registry.get_champion()
    elif reference.isdecimal():
        number = int(reference)
    else:
        return registry.register_bundle(Path(reference))
    if number is None or number not in versions:
        valid_numbers = ", ".join(map(str, versions)) or "none; run `dvc repro` first"
        hint = f"Registered versions: {valid_numbers}"
        raise InputError(f"there is no {registry.kind} version {reference}", hint=hint)
    return number


def _compare_to_champion(registry: ModelRegistry, candidate: int, score_bundle: Scorer) -> _Comparison:
    """Decide whether `candidate` replaces the champion. The reason's subject is the resulting champion."""
    champion = registry.get_champion()
    if champion is None:
        return _Comparison(True, "there was no champion")
    if champion == candidate:
        return _Comparison(False, "it is already the champion")
    if candidate <= registry.get_last_overridden_version():
        return _Comparison(False, f"it was chosen manually over version {candidate}")

    versions = registry.get_versions()
    is_synthetic = {number: versions[number].tags["synthetic"] == "True" for number in (candidate, champion)}
    if is_synthetic[candidate] and not is_synthetic[champion]:
        reason = f"it was trained on real data, and version {candidate} on the synthetic sample"
        return _Comparison(False, reason)
    if is_synthetic[champion] and not is_synthetic[candidate]:
        return _Comparison(True, f"version {champion} was trained on the synthetic sample")

    candidate_score = score_bundle(registry.get_bundle_directory(candidate))
    if not math.isfinite(candidate_score):
        reason = f"version {candidate} has no finite score on the control data"
        return _Comparison(False, reason, candidate_score)
    try:
        champion_score = score_bundle(registry.get_bundle_directory(champion))
    except InputError as error:
        reason = f"version {champion} cannot be scored on the current control data ({error.cause})"
        return _Comparison(True, reason, candidate_score)
    if candidate_score < champion_score:
        reason = f"its control score is {champion_score:.4f}; version {candidate} has {candidate_score:.4f}"
        return _Comparison(False, reason, candidate_score, champion_score)
    reason = f"its control score is {candidate_score:.4f}; version {champion} has {champion_score:.4f}"
    return _Comparison(True, reason, candidate_score, champion_score)


def _export_champion(registry: ModelRegistry, candidate: int, reason: str) -> PromotionDecision:
    champion = registry.get_champion() or candidate
    export_version(registry, champion)
    return PromotionDecision(kind=registry.kind, candidate=candidate, champion=champion, reason=reason)
