"""MLflow runs, with their parameters, metrics, artifacts and provenance tags."""

import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

from plyscope.pipeline.tracking.client import create_client, get_artifact_directory, get_or_create_experiment

if TYPE_CHECKING:
    from plyscope.core.ml.training_loop import TrainingHistory

BUNDLE_ARTIFACT = "bundle"  # the name under which a run stores its model bundle
_MAX_CHANGED_FILES_LENGTH = 2000


def _read_git_output(*arguments: str) -> str:
    """Return the output of a Git command, which is empty outside a repository."""
    return subprocess.run(["git", *arguments], capture_output=True, text=True, check=False).stdout.strip()


@cache
def get_provenance_tags() -> dict[str, str]:
    """Return the run tags for the Git commit, the files changed since that commit, and the hardware."""
    from plyscope.core.ml.device import describe_hardware

    changed_files = " ".join(_read_git_output("diff", "--name-only", "HEAD").split())
    return {
        "mlflow.source.name": "dvc.yaml",
        "mlflow.source.git.commit": _read_git_output("rev-parse", "--verify", "--quiet", "HEAD") or "none",
        "git.changed_files": changed_files[:_MAX_CHANGED_FILES_LENGTH],
        **{f"hardware.{key}": value for key, value in describe_hardware().items()},
    }


@dataclass(frozen=True)
class TrackedRun:
    """A handle for logging to an existing MLflow run.

    Parameters
    ----------
    client
        The store's client.
    id
        The run's ID.
    """

    client: MlflowClient
    id: str

    def log_batch(
        self,
        params: Mapping[str, object] | None = None,
        metrics: Mapping[str, float | None] | None = None,
        history: TrainingHistory | None = None,
        *,
        timestamp_ms: int | None = None,
    ) -> None:
        """Log parameters, metrics and training curves in one call.

        Parameters
        ----------
        params
            Settings by name, which are stored as strings.
        metrics
            Scores by name. Those that are None are omitted.
        history
            The source of the training time, and of the loss and learning rate per epoch.
        timestamp_ms
            The Unix time of the metrics, in milliseconds; by default, the current time. Logging the same
            values with the same timestamp again is idempotent.
        """
        timestamp_ms = timestamp_ms or int(time.time() * 1000)
        points = [
            Metric(key, value, timestamp_ms, 0) for key, value in (metrics or {}).items() if value is not None
        ]
        if history:
            points.append(Metric("training_seconds", history.seconds, timestamp_ms, 0))
            for key in ("train_loss", "control_loss", "learning_rate"):
                curve = getattr(history, key)
                points += [Metric(key, value, timestamp_ms, epoch) for epoch, value in enumerate(curve, 1)]
        settings = [Param(key, str(value)) for key, value in (params or {}).items()]
        self.client.log_batch(self.id, metrics=points, params=settings)

    def log_artifact(self, path: Path, name: str | None = None) -> None:
        """Copy a file or a directory into the run's artifacts.

        Models are stored this way too, because MLflow's model flavors unpickle on loading.

        Parameters
        ----------
        path
            The file or directory.
        name
            The artifact's name; by default, that of `path`.
        """
        target = get_artifact_directory(self.client, self.id) / (name or path.name)
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(path, target)


@contextmanager
def start_run(
    experiment: str,
    name: str,
    data_hash: str,
    *,
    parent: TrackedRun | None = None,
    tags: Mapping[str, str] | None = None,
) -> Iterator[TrackedRun]:
    """Create a run with provenance tags. Its final status is FAILED if the block raises, else FINISHED.

    Parameters
    ----------
    experiment
        The experiment's name. It is created if it is absent.
    name
        The run's name.
    data_hash
        The hash of the run's dataset.
    parent
        The run to nest this one in.
    tags
        Additional tags.

    Yields
    ------
    TrackedRun
        The new run.
    """
    client = parent.client if parent else create_client()
    parent_tags = {"mlflow.parentRunId": parent.id} if parent else {}
    all_tags = {"data_hash": data_hash, **get_provenance_tags(), **parent_tags, **(tags or {})}
    experiment_id = get_or_create_experiment(client, experiment)
    run_id = client.create_run(experiment_id, tags=all_tags, run_name=name).info.run_id
    status = "FAILED"
    try:
        yield TrackedRun(client, run_id)
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)
