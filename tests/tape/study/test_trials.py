"""Caching and failure handling. tests/pipeline runs the whole study in worker processes."""

from concurrent.futures import Future

import pytest

from plyscope.core.errors import InputError
from plyscope.core.execution.scheduler import TaskFailure
from plyscope.tape.config import StudyConfig
from plyscope.tape.study import trials

pytestmark = pytest.mark.slow
CONFIG = StudyConfig(steps=1)


@pytest.fixture
def executor(monkeypatch, two_class_detector):
    """Reduce the study to two models, and run its tasks in this process."""

    class InlineExecutor:
        def __init__(self):
            self.submitted_names, self.failing_names = [], set()

        def start(self, shared_data, devices):
            self.shared_data = shared_data
            return self

        def count_slots(self):
            return 1

        def submit(self, task):
            name, future = str(task.arguments[0]), Future()
            self.submitted_names.append(name)
            if name in self.failing_names:
                future.set_result(TaskFailure("injected failure"))
            else:
                future.set_result(task.function(self.shared_data, *task.arguments))
            return future

        def collect(self, future):
            return future.result()

        def close(self):
            pass

    executor = InlineExecutor()
    monkeypatch.setattr(trials, "ProcessPool", executor.start)
    monkeypatch.setattr(trials, "_ARCHITECTURES_AND_RANKS", [("rrae", 1), ("rrae", 2)])
    monkeypatch.setattr(trials, "calibrate_novelty_detector", lambda *arguments: two_class_detector)
    return executor


def test_failed_trial_is_reported_and_a_rerun_trains_only_that_trial(executor, two_class_dataset, tmp_path):
    failing_name = "rrae k=1 (specimen split)"
    executor.failing_names = {failing_name}
    with pytest.raises(RuntimeError) as raised:
        trials.run_trials(two_class_dataset, CONFIG, tmp_path)
    assert f"{failing_name}: injected failure" in str(raised.value)
    assert len(list(tmp_path.iterdir())) == 3

    executor.submitted_names, executor.failing_names = [], set()
    results = trials.run_trials(two_class_dataset, CONFIG, tmp_path)
    assert executor.submitted_names == [failing_name]
    assert [(result.model, result.settings) for result in results] == trials.plan_trials(CONFIG)


def test_input_error_in_a_trial_is_raised_without_a_retry(executor, two_class_dataset, tmp_path, monkeypatch):
    def raise_input_error(*arguments):
        raise InputError("injected error")

    monkeypatch.setattr(trials, "train_model", raise_input_error)
    with pytest.raises(InputError, match="injected error"):
        trials.run_trials(two_class_dataset, CONFIG, tmp_path)
    assert len(executor.submitted_names) == len(set(executor.submitted_names))


@pytest.mark.parametrize("changed_module", ["plyscope.tape.study.trials", "plyscope.tape.datasets.loading"])
def test_code_change_invalidates_the_cache(
    executor, two_class_dataset, tmp_path, monkeypatch, changed_module
):
    monkeypatch.setattr(trials, "compute_code_fingerprint", lambda module: False)
    trials.run_trials(two_class_dataset, CONFIG, tmp_path)
    monkeypatch.setattr(trials, "compute_code_fingerprint", lambda module: module == changed_module)
    trials.run_trials(two_class_dataset, CONFIG, tmp_path)
    assert len(executor.submitted_names) == 8
