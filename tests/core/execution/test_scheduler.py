from concurrent.futures import Future

from plyscope.core.execution.scheduler import Task, TaskFailure, run_tasks


class MemoryLimitedExecutor:
    """Task n needs n of 10 memory units, and fails if they are not free when it starts."""

    used_units = 0

    def count_slots(self):
        return 2

    def submit(self, task):
        future, (required_units,) = Future(), task.arguments
        self.used_units += required_units
        outcome = required_units if self.used_units <= 10 else TaskFailure("out of memory")
        future.set_result((required_units, outcome))
        return future

    def collect(self, future):
        required_units, outcome = future.result()
        self.used_units -= required_units
        return outcome


def test_run_tasks_runs_the_last_attempt_exclusively():
    outcomes = dict(run_tasks(MemoryLimitedExecutor(), print, [11, 9, 8], lambda units: (units,)))
    assert outcomes == {8: 8, 9: 9, 11: TaskFailure("out of memory")}


def test_task_fails_in_a_worker_with_another_code_fingerprint():
    calls = []

    def record_call(shared_data):
        calls.append(shared_data)

    assert isinstance(Task(record_call, (), "other")(None), TaskFailure)
    assert not calls
