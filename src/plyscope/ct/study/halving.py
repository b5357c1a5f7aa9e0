"""Successive halving (Jamieson and Talwalkar, 2016) within each group of trials."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from plyscope.ct.study.grid import Trial
from plyscope.ct.study.trial import TrialResult

RUNG_EPOCHS = (4, 16)  # the epoch limits before the last rung, which has the study's limit
_PROMOTED_FRACTION = 1 / 3

type TrialRunner = Callable[[Sequence[Trial]], list[TrialResult]]


def run_successive_halving(trials: Sequence[Trial], run_trials: TrialRunner) -> list[TrialResult]:
    """Run trials with increasing epoch limits, and promote the best third of each group after each rung.

    A promoted trial restarts from its seed, so no checkpoint has to be stored or transferred.

    Parameters
    ----------
    trials
        The trials, with their full epoch limits.
    run_trials
        Runs the trials of one rung, and returns their results in the same order.

    Returns
    -------
    list
        The last result of each trial, in the order of `trials`. Its `step_count` is the sum over its rungs.
    """
    results: dict[str, TrialResult] = {}
    active_trials = list(trials)
    for max_epochs in (*RUNG_EPOCHS, max(trial.epochs for trial in trials)):
        unfinished_by_group = defaultdict(list)
        rung_results = run_trials([_limit_epochs(trial, max_epochs) for trial in active_trials])
        for trial, rung_result in zip(active_trials, rung_results, strict=True):
            previous_step_count = results[trial.name].step_count if trial.name in results else 0
            result = results[trial.name] = rung_result.model_copy()
            result.step_count += previous_step_count
            if result.stop_reason == "last epoch" and max_epochs < trial.epochs:
                result.stop_reason = "halved"
                unfinished_by_group[trial.group].append(trial)
        active_trials = []
        for group in unfinished_by_group.values():
            group.sort(key=lambda trial: results[trial.name].sort_key)
            active_trials += group[: math.ceil(_PROMOTED_FRACTION * len(group))]
    return [results[trial.name] for trial in trials]


def plan_halving_runs(
    trials: Sequence[Trial], load_result: Callable[[Trial], TrialResult | None]
) -> list[Trial]:
    """List the runs that `run_successive_halving` would request, without training.

    Parameters
    ----------
    trials
        The trials, with their full epoch limits.
    load_result
        Returns a run's cached result, or None. A run without one is assumed to reach its epoch limit.

    Returns
    -------
    list
        The runs of all rungs, each with its rung's epoch limit.
    """
    runs: list[Trial] = []

    def simulate_trials(rung: Sequence[Trial]) -> list[TrialResult]:
        runs.extend(rung)
        return [load_result(trial) or TrialResult(trial=trial, stop_reason="last epoch") for trial in rung]

    run_successive_halving(trials, simulate_trials)
    return runs


def _limit_epochs(trial: Trial, max_epochs: int) -> Trial:
    return trial.model_copy(update={"epochs": min(trial.epochs, max_epochs)})
