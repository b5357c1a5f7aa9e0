from hypothesis import given
from hypothesis import strategies as st

from plyscope.ct.study.config import StudyConfig
from plyscope.ct.study.grid import build_grid_trials
from plyscope.ct.study.halving import run_successive_halving
from plyscope.ct.study.results import select_best_trials
from plyscope.ct.study.trial import TrialResult


@given(st.permutations(range(48)))
def test_halving_finds_best_trials_in_quarter_of_steps(loss_offsets):
    trials = build_grid_trials(StudyConfig(preset="paper", arch=["unet"], set_size=[25, 50], epochs=100))
    offsets_by_name = dict(zip((trial.name for trial in trials), loss_offsets, strict=True))

    def run_trials(rung):
        return [
            TrialResult(
                trial=trial,
                stop_reason="last epoch",
                control_loss=offsets_by_name[trial.name] + 1 / trial.epochs,
                step_count=trial.epochs * trial.set_size,
            )
            for trial in rung
        ]

    def get_best_keys(results):
        return [result.sort_key for result in select_best_trials(results).values()]

    halving_results, grid_results = run_successive_halving(trials, run_trials), run_trials(trials)
    assert get_best_keys(halving_results) == get_best_keys(grid_results)
    grid_step_count = sum(result.step_count for result in grid_results)
    assert sum(result.step_count for result in halving_results) <= grid_step_count / 4
    assert all((result.stop_reason == "halved") == (result.trial.epochs < 100) for result in halving_results)
