"""The models in use, which are reloaded when a promotion or a rollback replaces their directories."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import Field

from plyscope.core.errors import InputError
from plyscope.core.ml.bundle import Manifest, ModelIdentity, copy_bundle
from plyscope.service.clock import get_utc_now
from plyscope.service.config import KINDS, Kind, ServeConfig
from plyscope.service.errors import ApiError
from plyscope.service.observability.logs import logger
from plyscope.service.observability.metrics import Metrics

type _DirectorySignature = dict[str, tuple[int, int, int]]


class ServedModel(ModelIdentity):
    """The description of a model in use."""

    loaded: datetime
    scores: dict[str, float]
    classes: list[str] = Field(description="the classes of a tape model")
    stale: bool = Field(description="its replacement failed to load; the log has the reason")


@dataclass(frozen=True)
class CachedModel:
    """A loaded model. `bundle_directory` is a private copy, so a promotion cannot remove it during a job."""

    model: Any
    manifest: Manifest
    bundle_directory: Path
    load_time: datetime


def _load_ct_model(directory: Path) -> Any:
    from plyscope import ct

    return ct.load_model(directory)


def _load_tape_model(directory: Path) -> Any:
    import numpy as np

    from plyscope import tape

    model = tape.load_model(directory)
    # Warm-up: the first prediction loads or compiles the numba kernels, which must not delay a request.
    heights_um = np.sin(np.arange(model.manifest.points) / 7)
    tape.predict(model, tape.make_profiles([heights_um], model.manifest.spacing_um))
    return model


MODEL_LOADERS: dict[Kind, Callable[[Path], Any]] = {"ct": _load_ct_model, "tape": _load_tape_model}


def find_model_directories(config: ServeConfig) -> dict[Kind, Path]:
    """Find the bundles to load at start-up.

    Parameters
    ----------
    config
        The service's settings.

    Returns
    -------
    dict
        By kind, `ct_model` and `tape_model` if either is set, else the existing bundles in `models_dir`.

    Raises
    ------
    InputError
        If there is none.
    """
    directories = _get_explicit_directories(config) or {
        kind: directory for kind, directory in _get_default_directories(config).items() if directory.exists()
    }
    if not directories:
        hint = "Set --ct-model or --tape-model, or run `dvc repro`, which exports both"
        raise InputError("contains no model to serve", config.models_dir, hint)
    return directories


def _get_explicit_directories(config: ServeConfig) -> dict[Kind, Path]:
    directories: dict[Kind, Path | None] = {"ct": config.ct_model, "tape": config.tape_model}
    return {kind: directory for kind, directory in directories.items() if directory}


def _get_default_directories(config: ServeConfig) -> dict[Kind, Path]:
    return {kind: config.models_dir / kind for kind in KINDS}


def _read_signature(directory: Path) -> _DirectorySignature | None:
    """Return metadata that changes with the bundle, or None if it is absent, as during a promotion."""
    try:
        stats = {file.name: file.stat() for file in directory.iterdir()}
    except OSError:
        return None
    return {name: (stat.st_ino, stat.st_size, stat.st_ctime_ns) for name, stat in stats.items()} or None


def _get_metric_labels(kind: Kind, manifest: Manifest) -> tuple[str, ...]:
    return kind, manifest.architecture, manifest.version, manifest.hash


class ModelCache:
    """The current `CachedModel` of each kind.

    Parameters
    ----------
    config
        The service's settings, which name the directories to watch.
    scratch_directory
        Where the private copies of the bundles are written.
    metrics
        Receives the identity and the staleness of each model.

    Raises
    ------
    InputError
        If there is no model, or one fails to load.
    """

    def __init__(self, config: ServeConfig, scratch_directory: Path, metrics: Metrics) -> None:
        self._directories = _get_explicit_directories(config) or _get_default_directories(config)
        self._scratch_directory, self._metrics = scratch_directory, metrics
        self._signatures = {kind: _read_signature(directory) for kind, directory in self._directories.items()}
        self._models: dict[Kind, CachedModel] = {}
        self._stale_kinds: set[Kind] = set()
        for kind in find_model_directories(config):
            self._load_model(kind)

    def __contains__(self, kind: Kind) -> bool:
        return kind in self._models

    def __getitem__(self, kind: Kind) -> CachedModel:
        return self._models[kind]

    def require_model(self, kind: Kind) -> None:
        """Check that a model is loaded.

        Parameters
        ----------
        kind
            The kind of model.

        Raises
        ------
        ApiError
            409, if there is none.
        """
        if kind not in self:
            raise ApiError(409, f"This service has no {kind} model. Start it with --{kind}-model.")

    def describe_model(self, kind: Kind) -> ServedModel | None:
        """Describe a model for the API.

        Parameters
        ----------
        kind
            The kind of model.

        Returns
        -------
        ServedModel or None
            None if no model of that kind is loaded.
        """
        if kind not in self:
            return None
        cached = self[kind]
        return ServedModel(
            **cached.manifest.identity.model_dump(),
            loaded=cached.load_time,
            scores=cached.manifest.scores,
            classes=getattr(cached.manifest, "classes", []),
            stale=kind in self._stale_kinds,
        )

    def reload_changed_models(self) -> None:
        """Load each bundle that has changed. If one is invalid, the current model stays in use, as stale."""
        for kind, directory in self._directories.items():
            signature = _read_signature(directory)
            if signature is None or signature == self._signatures[kind]:
                continue
            try:
                self._load_model(kind)
            except InputError as error:
                self._stale_kinds.add(kind)
                self._metrics.model_stale.labels(kind).set(1)
                logger.error("model rejected", extra={"kind": kind, "reason": str(error)})
            self._signatures[kind] = signature

    def _load_model(self, kind: Kind) -> None:
        source_directory = self._directories[kind]
        model = MODEL_LOADERS[kind](source_directory)
        bundle_directory = Path(tempfile.mkdtemp(prefix=f"{kind}-model-", dir=self._scratch_directory))
        copy_bundle(source_directory, bundle_directory, model.manifest.version)
        if MODEL_LOADERS[kind](bundle_directory).manifest.hash != model.manifest.hash:
            raise InputError("changed while it was being read", source_directory)
        if kind in self:
            self._metrics.model_info.remove(*_get_metric_labels(kind, self[kind].manifest))
        self._models[kind] = CachedModel(model, model.manifest, bundle_directory, get_utc_now())
        self._stale_kinds.discard(kind)
        self._metrics.model_stale.labels(kind).set(0)
        self._metrics.model_info.labels(*_get_metric_labels(kind, model.manifest)).set(1)
        logger.info("model loaded", extra={"kind": kind, **model.manifest.identity.model_dump()})
