"""The versions of one registered model in MLflow, and its `champion` alias."""

from pathlib import Path
from typing import Self

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from pydantic import create_model

from plyscope.core.errors import InputError, Source
from plyscope.core.ml.bundle import Manifest, load_bundle
from plyscope.core.schema import Fields
from plyscope.pipeline.tracking.client import get_artifact_directory
from plyscope.pipeline.tracking.runs import BUNDLE_ARTIFACT, TrackedRun, start_run

CHAMPION_ALIAS = "champion"
_HISTORY_TAG = "earlier_champions"
_OVERRIDE_TAG = "overruled_up_to"
_MAX_HISTORY_LENGTH = 100


class _CommonManifest(Manifest, extra="ignore"):
    """The fields that bundles of every kind have."""

    @classmethod
    def load_fields(cls, fields: Fields, source: Source = None) -> Self:
        """Load these fields, which no format version has changed. Each kind counts its own versions."""
        return super().load_fields(fields | {"format_version": 1}, source)


class ModelRegistry:
    """The registered model ``plyscope-<kind>``, which is created if it is absent.

    The caller must hold the registry's file lock.

    Parameters
    ----------
    client
        The store's client.
    kind
        The model kind: ``"ct"`` or ``"tape"``.
    """

    def __init__(self, client: MlflowClient, kind: str) -> None:
        self.kind = kind
        self._client, self._name = client, f"plyscope-{kind}"
        self._schema = create_model("AnyManifest", __base__=_CommonManifest, kind=(str, kind))
        if not client.search_registered_models(f"name = '{self._name}'"):
            client.create_registered_model(self._name)

    def _get_registered_model(self) -> RegisteredModel:
        return self._client.get_registered_model(self._name)

    def get_versions(self) -> dict[int, ModelVersion]:
        """Return the versions that plyscope registered, by ascending version number."""
        versions = self._client.search_model_versions(
            f"name = '{self._name}'", order_by=["version_number ASC"]
        )
        return {int(version.version): version for version in versions if "hash" in version.tags}

    def get_champion(self) -> int | None:
        """Return the champion's version number, or None if there is no champion."""
        number = int(self._get_registered_model().aliases.get(CHAMPION_ALIAS, 0))
        return number if number in self.get_versions() else None

    def get_champion_history(self) -> list[int]:
        """Return the version numbers of the previous champions that still exist, oldest first."""
        versions = self.get_versions()
        history = map(int, self._get_registered_model().tags.get(_HISTORY_TAG, "").split())
        return [number for number in history if number in versions]

    def get_last_overridden_version(self) -> int:
        """Return the latest version that existed when the champion was set manually, or 0 if it was not.

        No version up to this one may replace the champion automatically.
        """
        return int(self._get_registered_model().tags.get(_OVERRIDE_TAG, 0))

    def get_bundle_directory(self, number: int) -> Path:
        """Locate the stored copy of a version's bundle.

        Parameters
        ----------
        number
            The version number.

        Returns
        -------
        Path
            The directory among the artifacts of the version's run. It is not verified.
        """
        return get_artifact_directory(self._client, str(self.get_versions()[number].run_id)) / BUNDLE_ARTIFACT

    def verify_bundle(self, bundle: Path) -> Manifest:
        """Verify the kind and the hash of a bundle.

        Parameters
        ----------
        bundle
            The bundle's directory.

        Returns
        -------
        Manifest
            The manifest fields that bundles of every kind have.

        Raises
        ------
        InputError
            If the bundle is missing, damaged or of another kind.
        """
        return load_bundle(bundle, self._schema)[0]

    def is_valid_bundle(self, bundle: Path) -> bool:
        """Test whether `verify_bundle` succeeds.

        Parameters
        ----------
        bundle
            The bundle's directory, which need not exist.

        Returns
        -------
        bool
            False if the bundle is missing, damaged or of another kind.
        """
        try:
            self.verify_bundle(bundle)
        except InputError:
            return False
        return True

    def register_bundle(self, bundle: Path) -> int:
        """Register a bundle as a new version, unless a version has its hash.

        If that version's stored copy is missing or damaged, it is restored from `bundle`.

        Parameters
        ----------
        bundle
            The bundle's directory.

        Returns
        -------
        int
            The number of the new or existing version.

        Raises
        ------
        InputError
            If `bundle` is missing, damaged or of another kind.
        """
        manifest = self.verify_bundle(bundle)
        for number, version in self.get_versions().items():
            if version.tags["hash"] == manifest.hash:
                if not self.is_valid_bundle(self.get_bundle_directory(number)):
                    TrackedRun(self._client, str(version.run_id)).log_artifact(bundle, BUNDLE_ARTIFACT)
                return number
        tags = {key: str(value) for key, value in manifest.identity if key != "version"}
        run_name = f"{self.kind} {manifest.architecture}"
        with start_run("registry", run_name, manifest.data_hash, tags=tags) as run:
            run.log_batch(manifest.settings, manifest.scores)
            run.log_artifact(bundle, BUNDLE_ARTIFACT)
        source = f"{self._client.get_run(run.id).info.artifact_uri}/{BUNDLE_ARTIFACT}"
        return int(self._client.create_model_version(self._name, source, run.id, tags).version)

    def set_champion(self, number: int, *, manual: bool, history: list[int] | None = None) -> None:
        """Move the `champion` alias to a version.

        Parameters
        ----------
        number
            The version number.
        manual
            Whether a user chose this version. If so, no existing version may replace it automatically.
        history
            The new list of previous champions. By default the replaced champion is appended to the
            current list.

        Raises
        ------
        InputError
            If the version's stored bundle is missing or damaged. The registry is then unchanged.
        """
        self.verify_bundle(self.get_bundle_directory(number))
        previous = self.get_champion()
        if history is None:
            history = self.get_champion_history() + ([previous] if previous and previous != number else [])
        if manual or number != previous:
            last_overridden_version = max(self.get_versions()) if manual else 0
            self._client.set_registered_model_tag(self._name, _OVERRIDE_TAG, last_overridden_version)
        history_text = " ".join(map(str, history[-_MAX_HISTORY_LENGTH:]))
        self._client.set_registered_model_tag(self._name, _HISTORY_TAG, history_text)
        self._client.set_registered_model_alias(self._name, CHAMPION_ALIAS, str(number))
