"""The result of a study, and its serialization as result.json, leaderboard.csv and scores.csv."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

import plyscope
from plyscope.core.io.csv_writer import write_csv
from plyscope.core.schema import Record
from plyscope.ct.metrics.confusion import PhaseScore
from plyscope.ct.study.config import StudyConfig
from plyscope.ct.study.scan_scoring import ScanScores
from plyscope.ct.study.scoring import ModelScores
from plyscope.ct.study.trial import TrialResult

RESULT_FILENAME = "result.json"
RESULT_FORMAT_VERSION = 1
_SETTING_COLUMNS = (
    "set_size",
    "batch_norm",
    "optimizer",
    "learning_rate",
    "factor",
    "output_stride",
    "width",
    "seed",
)
_OUTCOME_COLUMNS = (
    "status",
    "ended",
    "control_loss",
    "best_epoch",
    "epochs_run",
    "steps_run",
    "parameters",
    "seconds",
)


class ModelEntry(Record):
    """A row of the report's tables: the best trial of a group, an external model, or a baseline.

    Attributes
    ----------
    trial
        The trial's name, if the study trained the model.
    directory
        The bundle of a scored trial, relative to the study's directory.
    note
        The reason why `scores` is None.
    """

    name: str
    set_size: int
    trial: str | None = None
    directory: str | None = Field(default=None, alias="folder")
    converged: bool = True
    scores: ModelScores | None = None
    note: str | None = None

    def get_phase_scores(self, phase: str) -> list[PhaseScore]:
        """Get the scores of one phase.

        Parameters
        ----------
        phase
            The phase's name.

        Returns
        -------
        list
            One score per region, or none if the model was not scored.
        """
        return [region[phase] for region in self.scores.regions.values()] if self.scores else []

    def compute_mean_mcc(self, phases: Iterable[str]) -> float | None:
        """Average the MCC over phases and regions, skipping undefined values.

        Parameters
        ----------
        phases
            The phases' names.

        Returns
        -------
        float or None
            The mean, or None if no value is defined.
        """
        scores = [score for phase in phases for score in self.get_phase_scores(phase)]
        values = [score.mcc for score in scores if score.mcc is not None]
        return float(np.mean(values)) if values else None


class StudyResult(Record):
    """The result of a study.

    Attributes
    ----------
    phases
        The phase names, without the background.
    models
        The best trial of each group, followed by the external models.
    scan_ground_truth
        The measurements of the scan's ground truth, if there is one.
    trials_run
        The number of trials that this invocation trained. The others came from the cache.
    seconds
        The estimated total duration, and the measured duration of each stage.
    """

    format_version: int = RESULT_FORMAT_VERSION
    plyscope_version: str = plyscope.__version__
    settings: StudyConfig
    data_hash: str
    synthetic: bool
    phases: list[str]
    trials: list[TrialResult]
    models: list[ModelEntry]
    baselines: list[ModelEntry]
    scan_ground_truth: ScanScores | None = Field(alias="scan_truth")
    trials_run: int
    worker_count: int = Field(alias="workers")
    seconds: dict[str, float]

    @property
    def trials_by_name(self) -> dict[str, TrialResult]:
        """The trial results, by the trial's name."""
        return {result.trial.name: result for result in self.trials}

    def to_json(self) -> str:
        """Serialize the result without its images and training curves."""
        images = {"__all__": {"scores": {"error_overlays": True, "scan": {"overlay"}}}}
        excluded_fields: Any = {
            "models": images,
            "baselines": images,
            "scan_ground_truth": {"overlay"},
            "trials": {"__all__": {"history": {"train_loss", "control_loss", "learning_rate"}}},
        }
        return self.model_dump_json(indent=1, exclude=excluded_fields)


def select_best_trials(results: Iterable[TrialResult]) -> dict[str, TrialResult]:
    """Select the trial with the lowest control loss in each group.

    Parameters
    ----------
    results
        The results of all trials.

    Returns
    -------
    dict
        The best result, by group.
    """
    best_results: dict[str, TrialResult] = {}
    for result in results:
        group = result.trial.group
        if group not in best_results or result.sort_key < best_results[group].sort_key:
            best_results[group] = result
    return best_results


def summarize_outcome(result: TrialResult) -> dict[str, Any]:
    """Summarize a trial for tables and logs.

    Parameters
    ----------
    result
        The trial's result.

    Returns
    -------
    dict
        The leaderboard's outcome columns. ``best_epoch`` is one-based. The epoch columns are None for a
        trial that uses the recipe of `ct train`.
    """
    history, uses_recipe = result.history, bool(result.trial.steps)
    values = (
        result.status,
        result.stop_reason,
        result.control_loss,
        None if uses_recipe or history.best_epoch is None else history.best_epoch + 1,
        None if uses_recipe else len(history.train_loss),
        result.step_count,
        result.parameter_count,
        round(history.seconds, 3),
    )
    return dict(zip(_OUTCOME_COLUMNS, values, strict=True))


def write_leaderboard(path: Path, study: StudyResult) -> None:
    """Write one CSV row per trial, in ascending order of control loss.

    Parameters
    ----------
    path
        The output file.
    study
        The study's result.
    """
    entries = {entry.trial: entry for entry in study.models}
    header = ["rank", "trial", "architecture", *_SETTING_COLUMNS, *_OUTCOME_COLUMNS, "winner", "control_mcc"]
    header += [*(f"mcc_{phase}" for phase in study.phases), "device", "failure"]

    def generate_cells(rank: int, result: TrialResult) -> Iterator[object]:
        trial, entry = result.trial, entries.get(result.trial.name)
        yield from (rank, trial.name, trial.family, *map(trial.get_settings().get, _SETTING_COLUMNS))
        yield from (*summarize_outcome(result).values(), bool(entry and result.control_loss is not None))
        yield entry and entry.scores and entry.scores.control_mcc
        yield from (entry and entry.compute_mean_mcc([phase]) for phase in study.phases)
        yield from (result.device, result.failure)

    ranked_results = sorted(study.trials, key=lambda result: result.sort_key)
    write_csv(path, header, (generate_cells(rank, result) for rank, result in enumerate(ranked_results, 1)))


def write_scores(path: Path, study: StudyResult) -> None:
    """Write one CSV row per model, source of the cutoffs, region and phase.

    Parameters
    ----------
    path
        The output file.
    study
        The study's result.
    """
    header = ["model", "set_size", "tuned_on", "cutoff", "region", "phase", *PhaseScore.model_fields]
    rows = [
        (
            entry.name,
            entry.set_size,
            tuned_on,
            cutoffs.get(phase),
            region,
            phase,
            *score.model_dump().values(),
        )
        for entry in study.models + study.baselines
        if (scores := entry.scores)
        for tuned_on, cutoffs, region_scores in (
            ("control" if scores.cutoffs else "train", scores.cutoffs, scores.regions),
            ("regions", scores.test_tuned_cutoffs, scores.test_tuned_scores),
        )
        for region, phase_scores in region_scores.items()
        for phase, score in phase_scores.items()
    ]
    write_csv(path, header, rows)
