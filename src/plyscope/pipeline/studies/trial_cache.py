"""The cache in a study's directory. Each result is keyed by a hash of its settings, data and code."""

import logging
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from plyscope.core.errors import InputError
from plyscope.core.execution.code_fingerprint import compute_code_fingerprint
from plyscope.core.io.atomic import create_directory_atomically, write_file_atomically
from plyscope.core.io.hashing import hash_json
from plyscope.core.ml.bundle import MANIFEST_FILENAME, WEIGHTS_FILENAME, read_manifest
from plyscope.ct.bundle import CtManifest
from plyscope.ct.study.bundle_files import BundleFiles, write_bundle_files
from plyscope.ct.study.data import StudyData
from plyscope.ct.study.grid import Trial
from plyscope.ct.study.scoring import ModelScores, score_trial
from plyscope.ct.study.trial import TrialResult, run_trial

MARKER_FILENAME = "study.json"
_TRIAL_KEY_SETTING = "trial_key"
_GROUP_SETTING = "group"
_KEY_LENGTH = 24
# A bundle's scores are keyed separately when it is passed as an external model.
_EXTERNAL_KEY_PREFIX = "external "
log = logging.getLogger(__name__)


@contextmanager
def lock_study_directory(directory: Path, study_hash: str, update: bool) -> Iterator[None]:
    """Hold an exclusive lock on a study's directory, waiting for any other process that holds it.

    Parameters
    ----------
    directory
        The directory, which is created if necessary.
    study_hash
        The hash of the study's settings and data, which is recorded in the directory.
    update
        Whether to accept a directory that contains a study with another hash.

    Raises
    ------
    InputError
        If the directory contains files but no study, or contains another study and `update` is false.
    """
    marker_path, marker_text = directory / MARKER_FILENAME, f'{{"study": "{study_hash}"}}\n'
    directory.mkdir(parents=True, exist_ok=True)
    if not marker_path.is_file() and any(not path.name.startswith(".") for path in directory.iterdir()):
        cause = f"is not empty, and is not a study's directory: there is no {MARKER_FILENAME}"
        raise InputError(cause, directory, "Choose another output directory")
    lock = FileLock(directory / ".lock")
    try:
        lock.acquire(timeout=0.5)
    except Timeout:
        log.warning("%s: waiting for another study to release the lock on this directory.", directory)
        lock.acquire()
    try:
        if marker_path.is_file() and marker_path.read_text() != marker_text and not update:
            hint = "Choose another output directory, or add --update to replace its models and report"
            raise InputError("contains a study with different settings or data", directory, hint)
        write_file_atomically(marker_path, marker_text)
        yield
    finally:
        lock.release()


class TrialCache:
    """The stored results, weights, bundles and scores of a study.

    Only the best trial of each group keeps its weights: in trials/ until it is scored, and then as a
    bundle in models/. A missing or damaged record is a cache miss.

    Parameters
    ----------
    directory
        The study's directory.
    data
        The study's data, whose hashes are part of the keys.
    """

    def __init__(self, directory: Path, data: StudyData) -> None:
        self._data = data
        self._trials_directory, self._models_directory = directory / "trials", directory / "models"
        self._best_results: dict[str, TrialResult] = {}

    def compute_key(self, trial: Trial) -> str:
        """Hash everything that determines a trial's result.

        Parameters
        ----------
        trial
            The trial.

        Returns
        -------
        str
            A hash of the trial's settings, its patches and the training code.
        """
        data_hash = self._data.training_set_hashes[trial.set_size]
        fingerprint = compute_code_fingerprint(run_trial.__module__)
        return hash_json([trial.model_dump(), data_hash, fingerprint])[:_KEY_LENGTH]

    def load_result(self, trial: Trial) -> TrialResult | None:
        """Load a trial's result, and include it in `get_best_loss`.

        Parameters
        ----------
        trial
            The trial.

        Returns
        -------
        TrialResult or None
            The cached result, if any.
        """
        result = _read_record(self._get_result_path(trial), TrialResult.model_validate_json)
        if result:
            self._update_best_result(result)
        return result

    def get_best_loss(self, group: str) -> float:
        """Get the lowest control loss among a group's loaded and saved results.

        Parameters
        ----------
        group
            The value of `Trial.group`.

        Returns
        -------
        float
            The loss, or infinity if there is none.
        """
        return self._best_results[group].sort_key[0] if group in self._best_results else math.inf

    def save_result(self, result: TrialResult, weights: bytes | None) -> None:
        """Store a trial's result and, if it is the best of its group, its weights.

        The new weights are written first and the superseded ones deleted last, so that killing the process
        at any point loses no finished trial.

        Parameters
        ----------
        result, weights
            The return values of `run_trial`.
        """
        previous_best = self._best_results.get(result.trial.group)
        is_best = self._update_best_result(result)
        if is_best and weights:
            write_file_atomically(self._get_weights_path(result.trial), weights)
        write_file_atomically(self._get_result_path(result.trial), result.model_dump_json())
        if is_best and previous_best and previous_best.trial != result.trial:
            self._get_weights_path(previous_best.trial).unlink(missing_ok=True)

    def delete_result(self, trial: Trial) -> None:
        """Delete the result of a group's best trial, so that it is trained again.

        Parameters
        ----------
        trial
            The trial.
        """
        self._get_result_path(trial).unlink(missing_ok=True)
        self._best_results.pop(trial.group, None)

    def find_weights(self, trial: Trial) -> Path | None:
        """Locate a trial's weights, in trials/ or in its bundle.

        Parameters
        ----------
        trial
            The trial.

        Returns
        -------
        Path or None
            The safetensors file, if it still exists.
        """
        paths = [self._get_weights_path(trial)]
        if self._load_manifest(trial):
            paths.append(self.get_bundle_directory(trial) / WEIGHTS_FILENAME)
        return next((path for path in paths if path.is_file()), None)

    def get_bundle_directory(self, trial: Trial) -> Path:
        """Get the location of the bundle of a trial's group.

        Parameters
        ----------
        trial
            Any trial of the group.

        Returns
        -------
        Path
            The directory, which may not exist.
        """
        return self._models_directory / trial.group

    def get_bundle_settings(self, trial: Trial) -> dict[str, object]:
        """Get the settings to record in a trial's bundle.

        Parameters
        ----------
        trial
            The trial.

        Returns
        -------
        dict
            The trial's settings, with the group and the key by which the cache recognizes the bundle.
        """
        cache_settings = {_GROUP_SETTING: trial.group, _TRIAL_KEY_SETTING: self.compute_key(trial)}
        return trial.get_settings() | cache_settings

    def load_trial_scores(self, trial: Trial) -> ModelScores | None:
        """Load the scores of a trial's bundle.

        Parameters
        ----------
        trial
            The best trial of a group.

        Returns
        -------
        ModelScores or None
            The cached scores, or None if they or the bundle are missing.
        """
        manifest = self._load_manifest(trial)
        if not (manifest and (self.get_bundle_directory(trial) / WEIGHTS_FILENAME).is_file()):
            return None
        return _read_record(self._get_scores_path(manifest.hash), ModelScores.model_validate_json)

    def save_trial_scores(self, trial: Trial, scores: ModelScores, files: BundleFiles) -> None:
        """Store a trial's scores, and replace its group's bundle.

        Parameters
        ----------
        trial
            The best trial of a group.
        scores, files
            The return values of `score_trial`.
        """
        bundle_directory, backup_path = self.get_bundle_directory(trial), self._get_weights_path(trial)
        # The old bundle may hold the only copy of the weights.
        if (weights_path := self.find_weights(trial)) and weights_path != backup_path:
            weights_path.rename(backup_path)
        shutil.rmtree(bundle_directory, ignore_errors=True)
        with create_directory_atomically(bundle_directory) as temporary_directory:
            write_bundle_files(temporary_directory, files)
        backup_path.unlink(missing_ok=True)
        write_file_atomically(self._get_scores_path(scores.bundle_hash), scores.model_dump_json())

    def load_external_scores(self, bundle_directory: Path) -> ModelScores | None:
        """Load the scores of a model that was trained outside the study.

        Parameters
        ----------
        bundle_directory
            The model's bundle.

        Returns
        -------
        ModelScores or None
            The cached scores, if any.
        """
        path = self._get_scores_path(_EXTERNAL_KEY_PREFIX + read_manifest(bundle_directory)["hash"])
        return _read_record(path, ModelScores.model_validate_json)

    def save_external_scores(self, scores: ModelScores) -> None:
        """Store the scores of a model that was trained outside the study.

        Parameters
        ----------
        scores
            The return value of `score_bundle`.
        """
        path = self._get_scores_path(_EXTERNAL_KEY_PREFIX + scores.bundle_hash)
        write_file_atomically(path, scores.model_dump_json())

    def prune_artifacts(self, scored_trials: Sequence[Trial], unscored_trials: Sequence[Trial]) -> None:
        """Delete superseded weights and bundles, and the temporary files of a killed process.

        A directory in models/ that no study wrote is kept.

        Parameters
        ----------
        scored_trials
            The best trials that were scored. Their bundles are kept.
        unscored_trials
            The best trials that were not scored. Their weights are kept for the next run.
        """
        kept_weights = {self._get_weights_path(trial) for trial in unscored_trials}
        for path in [
            *self._trials_directory.glob("*.safetensors"),
            *self._trials_directory.glob(".*.partial"),
        ]:
            if path not in kept_weights:
                path.unlink()
        bundled_trials = [*scored_trials, *filter(self._load_manifest, unscored_trials)]
        kept_bundles = {self.get_bundle_directory(trial) for trial in bundled_trials}
        for directory in set(self._models_directory.glob("*")) - kept_bundles:
            manifest = _read_record(directory / MANIFEST_FILENAME, CtManifest.load_json)
            is_study_bundle = manifest and directory.name == manifest.settings.get(_GROUP_SETTING)
            if is_study_bundle or directory.name.endswith(".partial"):
                shutil.rmtree(directory)

    def _update_best_result(self, result: TrialResult) -> bool:
        """Record `result` if it is at least as good as its group's best, and return whether it is."""
        best_result = self._best_results.get(result.trial.group)
        is_best = best_result is None or result.sort_key <= best_result.sort_key
        if is_best:
            self._best_results[result.trial.group] = result
        return is_best

    def _load_manifest(self, trial: Trial) -> CtManifest | None:
        """Load the manifest of the group's bundle, if that bundle was created from `trial`."""
        manifest = _read_record(self.get_bundle_directory(trial) / MANIFEST_FILENAME, CtManifest.load_json)
        if manifest and manifest.settings.get(_TRIAL_KEY_SETTING) == self.compute_key(trial):
            return manifest
        return None

    def _get_result_path(self, trial: Trial) -> Path:
        return self._trials_directory / f"{trial.name}.{self.compute_key(trial)}.json"

    def _get_weights_path(self, trial: Trial) -> Path:
        return self._get_result_path(trial).with_suffix(".safetensors")

    def _get_scores_path(self, model_key: str) -> Path:
        scan_hash = self._data.scan and self._data.scan.hash
        key = hash_json(
            [model_key, self._data.hash, scan_hash, compute_code_fingerprint(score_trial.__module__)]
        )
        return self._trials_directory / f"scores.{key[:_KEY_LENGTH]}.json"


def _read_record[RecordT](path: Path, parse_json: Callable[[bytes], RecordT]) -> RecordT | None:
    """Return None for a missing or invalid file, which the caller then recomputes."""
    try:
        return parse_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError, InputError):
        return None
