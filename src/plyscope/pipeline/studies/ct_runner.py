"""The CT study's runner: it trains the uncached trials, scores the best ones and writes the outputs."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, nullcontext
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from plyscope.core.execution.process_pool import ProcessPool, assign_worker_devices
from plyscope.core.execution.scheduler import Executor, TaskFailure, run_tasks
from plyscope.core.io.hashing import hash_json
from plyscope.core.progress import track_progress
from plyscope.ct.bundle import load_model
from plyscope.ct.networks import count_architecture_parameters
from plyscope.ct.study.bundle_files import read_bundle_files
from plyscope.ct.study.config import RunnerConfig, StudyConfig, StudyInputs
from plyscope.ct.study.data import load_study_data
from plyscope.ct.study.estimate import (
    DurationEstimate,
    StepTimings,
    estimate_study_duration,
    measure_step_timings,
)
from plyscope.ct.study.grid import Trial, build_compact_trials, build_grid_trials
from plyscope.ct.study.halving import plan_halving_runs, run_successive_halving
from plyscope.ct.study.report import write_outputs
from plyscope.ct.study.results import ModelEntry, StudyResult, select_best_trials
from plyscope.ct.study.scan_scoring import measure_ground_truth
from plyscope.ct.study.scoring import check_model_phases, score_baselines, score_bundle, score_trial
from plyscope.ct.study.trial import TrialResult, run_trial
from plyscope.pipeline.paths import RESULTS_DIRECTORY
from plyscope.pipeline.studies.trial_cache import TrialCache, lock_study_directory

if TYPE_CHECKING:
    from plyscope.pipeline.studies.ct_tracking import StudyTracker

_BASE_WORKER_BYTES = 2**30
_BYTES_PER_PARAMETER = 32  # weights, gradients, Adam's moments, the best epoch's weights, serialized copies
log = logging.getLogger(__name__)


class StudyRunner:
    """A resumable CT study. It imports MLflow and Ray only if they are used.

    Parameters
    ----------
    inputs
        The dataset, the scan and any external models to score.
    config
        The study's settings.
    runner_config
        Where the trials run.
    output_directory
        The study's directory. The default is named after the hash of the settings and the data, so an
        identical call resumes the study.

    Raises
    ------
    InputError
        If an architecture is unknown, or an input is invalid.
    """

    def __init__(
        self,
        inputs: StudyInputs,
        config: StudyConfig,
        runner_config: RunnerConfig,
        output_directory: Path | None = None,
    ) -> None:
        build_grid_trials(config)  # rejects an unknown architecture before the data is loaded
        self._data, self._runner_config = load_study_data(inputs, config), runner_config
        self._config = config.model_copy(update={"set_size": list(self._data.training_sets)})
        self._trials = build_grid_trials(self._config) + build_compact_trials(self._config)
        self._external_entries = {bundle: self._create_external_entry(bundle) for bundle in inputs.model}
        self._study_hash = hash_json([self._config.model_dump(), self._data.hash])
        default_name = f"{config.preset}-{self._study_hash[:8]}"
        self.output_directory = output_directory or RESULTS_DIRECTORY / "ct" / "studies" / default_name
        self._cache = TrialCache(self.output_directory, self._data)
        self._timings: dict[str, StepTimings] = {}
        self._trials_run = 0

    def estimate_duration(self) -> DurationEstimate:
        """Time each architecture that has pending trials, and estimate the remaining duration.

        This starts the workers. Call `close` or `run` afterwards.

        Returns
        -------
        DurationEstimate
            The estimate. With successive halving, each rung of a trial counts as one trial.
        """
        runs = self._trials
        if self._config.search == "halving":
            runs = plan_halving_runs(self._trials, self._cache.load_result)
        pending_trials = [trial for trial in runs if not self._cache.load_result(trial)]
        first_trials = {trial.architecture: trial for trial in reversed(pending_trials)}
        untimed = [architecture for architecture in first_trials if architecture not in self._timings]
        for architecture, outcome in run_tasks(
            self._executor, measure_step_timings, untimed, lambda architecture: (first_trials[architecture],)
        ):
            if not isinstance(outcome, TaskFailure):
                self._timings[architecture] = outcome
        return estimate_study_duration(pending_trials, len(runs), self._timings, self._executor.count_slots())

    def run(self, *, update: bool = False, track: bool = False) -> StudyResult:
        """Run or resume the study, write its outputs, and stop the workers.

        Parameters
        ----------
        update
            Whether to replace a study with other settings or data in the output directory.
        track
            Whether to log the study to the project's MLflow store.

        Returns
        -------
        StudyResult
            The result, which includes the trials that failed.

        Raises
        ------
        InputError
            If the output directory cannot be used, the scan's ground truth is invalid, or the Ray cluster
            is unreachable.
        RuntimeError
            If every trial failed.
        """
        data = self._data
        with lock_study_directory(self.output_directory, self._study_hash, update), closing(self):
            start_time = time.perf_counter()
            ground_truth = measure_ground_truth(data)
            baseline_entries = [
                ModelEntry(name=name, set_size=max(data.training_sets), scores=scores)
                for name, scores in score_baselines(data).items()
            ]
            estimate = self.estimate_duration()
            if estimate.finished_count < estimate.trial_count:
                log.info("%s", estimate)
            with self._create_tracker() if track else nullcontext() as tracker:
                training_start_time = time.perf_counter()
                results = self._run_search(tracker)
                scoring_start_time = time.perf_counter()
                trial_entries = self._score_best_trials(select_best_trials(results).values())
                seconds = {
                    "estimate": estimate.likely_seconds,
                    "set-up": training_start_time - start_time,
                    "trials": scoring_start_time - training_start_time,
                    "scores": time.perf_counter() - scoring_start_time,
                }
                study = StudyResult(
                    settings=self._config,
                    data_hash=data.dataset.hash,
                    synthetic=any(patch.synthetic for patch in data.dataset.train),
                    phases=list(data.dataset.phases[1:]),
                    trials=results,
                    models=trial_entries + self._score_external_models(),
                    baselines=baseline_entries,
                    scan_ground_truth=ground_truth,
                    trials_run=self._trials_run,
                    worker_count=estimate.worker_count,
                    seconds=seconds,
                )
                output_paths = write_outputs(self.output_directory, study, data)
                if tracker:
                    tracker.log_study(study, output_paths)
        return study

    def close(self) -> None:
        """Stop the workers, if they were started."""
        if executor := self.__dict__.pop("_executor", None):
            executor.close()

    @cached_property
    def _executor(self) -> Executor:
        if self._runner_config.ray:
            from plyscope.pipeline.studies.ray_pool import RayPool

            return RayPool(self._data.load_scan_voxels(), self._runner_config)
        max_parameter_count = max(
            count_architecture_parameters(
                trial.architecture, len(self._data.dataset.phases), trial.width, True
            )
            for trial in self._trials
        )
        devices = assign_worker_devices(
            torch.cuda.device_count(),
            _BASE_WORKER_BYTES + _BYTES_PER_PARAMETER * max_parameter_count,
            worker_count=self._runner_config.workers,
            tasks_per_gpu=self._runner_config.trials_per_gpu,
        )
        return ProcessPool(self._data, devices)

    def _create_tracker(self) -> "StudyTracker":
        from plyscope.pipeline.studies.ct_tracking import StudyTracker

        trial_keys = [self._cache.compute_key(trial) for trial in self._trials]
        return StudyTracker(hash_json([self._study_hash, trial_keys]), self._config, self._data.dataset.hash)

    def _create_external_entry(self, bundle: Path) -> ModelEntry:
        model = load_model(bundle)
        check_model_phases(model, self._data.dataset.phases, bundle)
        name = f"{model.manifest.architecture} ({bundle.as_posix()})"
        return ModelEntry(name=name, set_size=model.manifest.training_data.train_patches)

    def _run_search(self, tracker: "StudyTracker | None") -> list[TrialResult]:
        """Return every trial's result, and retrain a best trial whose weights an earlier study pruned."""
        while True:
            if self._config.search == "halving":  # a trial is logged only once its last rung is known
                results = run_successive_halving(self._trials, lambda trials: self._run_trials(trials, None))
            else:
                results = self._run_trials(self._trials, tracker)
            pruned_trials = [
                result.trial
                for result in select_best_trials(results).values()
                if result.control_loss is not None and not self._cache.find_weights(result.trial)
            ]
            if not pruned_trials:
                break
            for trial in pruned_trials:
                self._cache.delete_result(trial)
        if all(result.failure for result in results):
            raise RuntimeError(f"all {len(results)} trial(s) failed; the first with {results[0].failure}")
        return results

    def _run_trials(self, trials: Sequence[Trial], tracker: "StudyTracker | None") -> list[TrialResult]:
        """Return the results in the order of `trials`. Failures are not cached, so a later run retries."""
        results = {trial: result for trial in trials if (result := self._cache.load_result(trial))}
        pending_trials = self._sort_longest_first(trial for trial in trials if trial not in results)
        outcomes = run_tasks(
            self._executor,
            run_trial,
            pending_trials,
            lambda trial: (trial, self._cache.get_best_loss(trial.group)),
            attrgetter("name"),
        )
        with track_progress("Trials", len(pending_trials), "trial") as advance:
            for trial, outcome in outcomes:
                if isinstance(outcome, TaskFailure):
                    results[trial] = TrialResult(trial=trial, stop_reason="failed", failure=outcome.reason)
                else:
                    results[trial], weights = outcome
                    self._cache.save_result(results[trial], weights)
                    self._trials_run += 1
                if tracker:
                    tracker.log_trial(results[trial])
                advance(1)
        return [results[trial] for trial in trials]

    def _sort_longest_first(self, trials: Iterable[Trial]) -> list[Trial]:
        """Order trials so that the workers finish at about the same time."""

        def estimate_seconds(trial: Trial) -> float:
            timings = self._timings.get(trial.architecture)
            return timings.estimate_training_seconds(trial, trial.epochs) if timings else 0.0

        return sorted(trials, key=estimate_seconds, reverse=True)

    def _score_best_trials(self, best_results: Iterable[TrialResult]) -> list[ModelEntry]:
        cache = self._cache
        entries = {
            result.trial: ModelEntry(
                name=result.trial.family,
                set_size=result.trial.set_size,
                trial=result.trial.name,
                converged=result.converged,
                scores=cache.load_trial_scores(result.trial),
                note=result.failure
                or ("no control loss was finite" if result.control_loss is None else None),
            )
            for result in best_results
        }

        def get_arguments(trial: Trial) -> tuple[object, ...]:
            weights_path = cache.find_weights(trial)
            return trial, weights_path and weights_path.read_bytes(), cache.get_bundle_settings(trial)

        pending_trials = self._sort_longest_first(
            trial for trial, entry in entries.items() if not (entry.scores or entry.note)
        )
        outcomes = run_tasks(self._executor, score_trial, pending_trials, get_arguments, attrgetter("group"))
        with track_progress("Scoring", len(pending_trials), "model") as advance:
            for trial, outcome in outcomes:
                if isinstance(outcome, TaskFailure):
                    entries[trial].note = outcome.reason
                else:
                    entries[trial].scores = outcome[0]
                    cache.save_trial_scores(trial, *outcome)
                advance(1)
        scored_trials = [trial for trial, entry in entries.items() if entry.scores]
        for trial in scored_trials:
            relative_path = cache.get_bundle_directory(trial).relative_to(self.output_directory)
            entries[trial].directory = relative_path.as_posix()
        cache.prune_artifacts(scored_trials, [trial for trial, entry in entries.items() if not entry.scores])
        return list(entries.values())

    def _score_external_models(self) -> list[ModelEntry]:
        entries = self._external_entries
        for bundle, entry in entries.items():
            entry.scores = self._cache.load_external_scores(bundle)
        pending_bundles = [bundle for bundle, entry in entries.items() if not entry.scores]
        for bundle, outcome in run_tasks(
            self._executor, score_bundle, pending_bundles, lambda bundle: (read_bundle_files(bundle),)
        ):
            if isinstance(outcome, TaskFailure):
                entries[bundle].note = outcome.reason
            else:
                entries[bundle].scores = outcome
                self._cache.save_external_scores(outcome)
        return list(entries.values())
