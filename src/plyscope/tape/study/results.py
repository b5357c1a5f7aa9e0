"""The records of a study, as stored in study.json."""

from typing import Any

from pydantic import Field

from plyscope.core.ml.training_loop import TrainingHistory
from plyscope.core.schema import Record
from plyscope.tape.config import FitConfig, SplitStrategy, StudyConfig
from plyscope.tape.preprocessing.windows import WindowGeometry
from plyscope.tape.study.convergence import ConvergencePoint
from plyscope.tape.training.scoring import Scores

SPLITS: tuple[SplitStrategy, ...] = ("specimen", "random")


class TrialResult(Record):
    """The result of one model or baseline under one split.

    Attributes
    ----------
    model
        The display name, such as ``"rrae k=5"``.
    scores
        The scores on the test set. Those of a diverged model are None.
    settings, history, parameters
        The training settings, the training history and the number of weights. None for a baseline.
    descriptors
        The descriptors of each test window. Empty for a baseline or a diverged model.
    """

    model: str
    split: SplitStrategy
    scores: Scores
    settings: FitConfig | None = None
    history: TrainingHistory | None = None
    parameters: int | None = None
    descriptors: list[list[float]] = Field(default_factory=list)


type TrialsByModel = dict[str, dict[str, TrialResult]]


class StudyResult(Record):
    """All results of a study.

    Attributes
    ----------
    specimen_count, window_count
        The size of the dataset.
    test_labels
        Per split, the index into `classes` of each test window.
    detection
        Per class, the fraction of its windows that are detected as unknown when it is excluded from
        training, at a false alarm rate of 5%.
    convergence
        The automaton's error by descending cell height.
    """

    settings: StudyConfig
    data_hash: str
    synthetic: bool
    geometry: WindowGeometry
    classes: list[str]
    specimen_count: int = Field(alias="specimens")
    window_count: int = Field(alias="windows")
    test_labels: dict[str, list[int]]
    trials: list[TrialResult]
    detection: dict[str, float]
    convergence: list[ConvergencePoint]

    def group_trials_by_model(self) -> TrialsByModel:
        """Return the trials, keyed by model name and then by split."""
        trials_by_model: TrialsByModel = {}
        for trial in self.trials:
            trials_by_model.setdefault(trial.model, {})[trial.split] = trial
        return trials_by_model

    def build_leaderboard(self) -> list[dict[str, Any]]:
        """Return the rows of leaderboard.csv: one per trial, without the keys that do not apply to it."""
        rows = []
        for trial in self.trials:
            row: dict[str, Any] = {"model": trial.model, "split": trial.split, "synthetic": self.synthetic}
            row |= trial.scores.to_metrics()
            if trial.history:
                row |= {"parameters": trial.parameters, "training_seconds": trial.history.seconds}
            rows.append(row)
        return rows
