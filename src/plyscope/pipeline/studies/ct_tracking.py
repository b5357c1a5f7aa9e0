"""MLflow tracking of the CT study.

The MLflow UI loads 100 runs at a time, and one level of parent runs. The study therefore uses two
experiments: one for the study's run with its best trials nested in it, which fit on one page, and one for
all trials, nested by group.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, Self

from plyscope.ct.study.config import StudyConfig
from plyscope.ct.study.results import ModelEntry, StudyResult, summarize_outcome
from plyscope.ct.study.trial import TrialResult
from plyscope.pipeline.tracking.client import create_client, get_or_create_experiment
from plyscope.pipeline.tracking.runs import TrackedRun, get_provenance_tags

type RunLevel = Literal["study", "winner", "group", "trial"]
type Metrics = dict[str, float | None]

_EXPERIMENT_NAMES: dict[RunLevel, str] = {
    "study": "ct-study",
    "winner": "ct-study",
    "group": "ct-study-trials",
    "trial": "ct-study-trials",
}


class StudyTracker:
    """A context manager that logs a study to the project's MLflow store.

    A run is identified by the study's hash, its level and its name, so a resumed study completes its
    existing runs instead of duplicating them. On exit the parent runs end as FINISHED, or as FAILED after
    an exception.

    Parameters
    ----------
    study_hash
        The hash of the study's settings, data and code.
    config
        The study's settings.
    data_hash
        The hash of the dataset.
    """

    def __init__(self, study_hash: str, config: StudyConfig, data_hash: str) -> None:
        self._client, self._config = create_client(), config
        self._experiment_ids = {
            level: get_or_create_experiment(self._client, name) for level, name in _EXPERIMENT_NAMES.items()
        }
        self._tags = {"study": study_hash[:16], "preset": config.preset, "data_hash": data_hash}
        self._tags |= get_provenance_tags()
        self._runs: dict[str, TrackedRun] = {}
        self._finished_run_ids: set[str] = set()
        self._load_existing_runs()
        self._study_run = self._get_or_create_run("study", f"{config.preset} study {study_hash[:8]}", {})

    def __enter__(self) -> Self:
        self._study_run.log_batch(self._config.model_dump())
        return self

    def __exit__(self, error_type: object, *error_details: object) -> None:
        for key, run in self._runs.items():
            if run is self._study_run or (key.startswith("group ") and run.id not in self._finished_run_ids):
                self._client.set_terminated(run.id, "FAILED" if error_type else "FINISHED")

    def log_trial(self, result: TrialResult) -> None:
        """Log a trial under its group's run, unless it is already logged.

        Parameters
        ----------
        result
            The trial's result.
        """
        group_run = self._get_or_create_run("group", result.trial.group, _get_group_tags(result))
        self._log_result("trial", result, group_run)

    def log_study(self, study: StudyResult, output_paths: Iterable[Path]) -> None:
        """Log the remaining trials, the best trials with their scores, the summary and the output files.

        Parameters
        ----------
        study
            The study's result.
        output_paths
            The files to attach to the study's run.
        """
        for result in study.trials:
            self.log_trial(result)
        results = study.trials_by_name
        for entry in study.models:
            if entry.trial:
                run = self._log_result("winner", results[entry.trial], self._study_run)
                self._log_changed_metrics(run, _get_score_metrics(entry, study.phases))
        self._log_changed_metrics(self._study_run, summarize_study(study))
        for path in output_paths:
            self._study_run.log_artifact(path)

    def _load_existing_runs(self) -> None:
        experiment_ids, page_token = sorted(set(self._experiment_ids.values())), None
        run_filter = f"tags.study = '{self._tags['study']}'"
        while True:
            page = self._client.search_runs(experiment_ids, run_filter, page_token=page_token)
            self._runs |= {run.data.tags["key"]: TrackedRun(self._client, run.info.run_id) for run in page}
            self._finished_run_ids |= {run.info.run_id for run in page if run.info.status == "FINISHED"}
            if not (page_token := page.token):
                break

    def _get_or_create_run(
        self, level: RunLevel, name: str, tags: Mapping[str, str], start_time_ms: int | None = None
    ) -> TrackedRun:
        key = f"{level} {name}"
        if key not in self._runs:
            all_tags = {**self._tags, "level": level, "key": key, **tags}
            run = self._client.create_run(self._experiment_ids[level], start_time_ms, all_tags, name)
            self._runs[key] = TrackedRun(self._client, run.info.run_id)
        return self._runs[key]

    def _log_result(self, level: RunLevel, result: TrialResult, parent_run: TrackedRun) -> TrackedRun:
        """Log metrics with the trial's timestamp, so that logging them again creates no duplicates."""
        tags = _get_group_tags(result) | {
            "mlflow.parentRunId": parent_run.id,
            "hardware.device": result.device,
        }
        end_time_ms = result.finished_ms
        start_time_ms = end_time_ms - int(1000 * result.history.seconds)
        run = self._get_or_create_run(level, result.trial.name, tags, start_time_ms)
        if run.id not in self._finished_run_ids:
            settings, history = result.trial.get_settings(), None if result.failure else result.history
            run.log_batch(settings, _get_trial_metrics(result), history, timestamp_ms=end_time_ms)
            self._client.set_tag(run.id, "outcome", result.status)
            self._client.set_terminated(run.id, "FAILED" if result.failure else "FINISHED", end_time_ms)
            if not result.failure:
                self._finished_run_ids.add(run.id)
        return run

    def _log_changed_metrics(self, run: TrackedRun, metrics: Metrics) -> None:
        if metrics:
            logged = self._client.get_run(run.id).data.metrics
            run.log_batch(
                metrics={name: value for name, value in metrics.items() if logged.get(name) != value}
            )


def summarize_study(study: StudyResult) -> Metrics:
    """Summarize a study as metrics for MLflow and DVC.

    Parameters
    ----------
    study
        The study's result.

    Returns
    -------
    dict
        The numbers of all, unconverged and failed trials, and the lowest control loss.
    """
    statuses = [result.status for result in study.trials]
    losses = [result.control_loss for result in study.trials if result.control_loss is not None]
    return {
        "trials": len(statuses),
        "not_converged": statuses.count("not converged"),
        "failed": statuses.count("failed"),
        "best_control_loss": min(losses, default=None),
    }


def _get_group_tags(result: TrialResult) -> dict[str, str]:
    return {"architecture": result.trial.family, "set_size": str(result.trial.set_size)}


def _get_trial_metrics(result: TrialResult) -> Metrics:
    if result.failure:
        return {}
    outcome = summarize_outcome(result)
    metrics = {name: outcome[name] for name in ("best_epoch", "steps_run", "parameters")}
    return {"best_control_loss": result.control_loss} | metrics


def _get_score_metrics(entry: ModelEntry, phases: list[str]) -> Metrics:
    if entry.scores is None:
        return {}
    metrics = {"control_mcc": entry.scores.control_mcc, "test_mcc": entry.compute_mean_mcc(phases)}
    for region, phase_scores in entry.scores.regions.items():
        for phase in phases:  # MLflow restricts the characters of a metric's name
            metrics[re.sub(r"[^\w -]", "_", f"mcc_{phase}_{region}")] = phase_scores[phase].mcc
    return metrics
