"""The MLflow client of a project's store, its experiments and its artifact locations."""

import logging
import os
from pathlib import Path

from mlflow import MlflowClient

from plyscope.pipeline.paths import get_artifact_root, get_store_directory, get_store_uri

_ARTIFACT_URI_PREFIX = "mlflow-artifacts:/"

logging.getLogger("mlflow").setLevel(logging.WARNING)


def create_client() -> MlflowClient:
    """Create a client for tracking and the registry. The database is created on first use.

    Call this in the parent process only: processes that create the database concurrently crash.
    """
    get_store_directory().mkdir(exist_ok=True)
    os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"
    return MlflowClient(get_store_uri(), get_store_uri())


def get_or_create_experiment(client: MlflowClient, name: str) -> str:
    """Look up an experiment, restoring it if it was deleted and creating it if it is absent.

    Its artifact location is relative to the store, so the store can be moved.

    Parameters
    ----------
    client
        The store's client.
    name
        The experiment's name.

    Returns
    -------
    str
        The experiment's ID.
    """
    if experiment := client.get_experiment_by_name(name):
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        return str(experiment.experiment_id)
    # Without this tag, the UI shows the experiment in its generative AI view, which lists no runs.
    tags = {"mlflow.experimentKind": "custom_model_development"}
    return str(client.create_experiment(name, _ARTIFACT_URI_PREFIX + name, tags))


def get_artifact_directory(client: MlflowClient, run_id: str) -> Path:
    """Resolve a run's artifact URI to the directory from which `plyscope ui` serves it.

    Parameters
    ----------
    client
        The store's client.
    run_id
        The run's ID.

    Returns
    -------
    Path
        An absolute path, which does not exist until an artifact is logged.
    """
    artifact_uri = str(client.get_run(run_id).info.artifact_uri)
    return get_artifact_root() / artifact_uri.removeprefix(_ARTIFACT_URI_PREFIX)
