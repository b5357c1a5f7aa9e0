"""The MLflow UI of a project's store."""

import logging
import os
import sys

from plyscope.core.errors import InputError
from plyscope.pipeline.paths import get_artifact_root, get_database_path, get_store_directory, get_store_uri

log = logging.getLogger(__name__)

# Features of the MLflow server that plyscope does not use. Some of them connect to the internet.
_DISABLED_FEATURES = {
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
}


def serve_ui(host: str, port: int) -> None:
    """Replace this process with an MLflow server on the project's store.

    Parameters
    ----------
    host, port
        The address to listen on. The server has no authentication.

    Raises
    ------
    InputError
        If the project has no MLflow database.
    """
    if not get_database_path().is_file():
        hint = "Run `dvc repro` in the project's root directory first"
        raise InputError("has no MLflow runs yet", get_store_directory(), hint)
    log.info("MLflow UI: http://%s:%d", host, port)
    options = {
        "backend-store-uri": get_store_uri(),
        "artifacts-destination": get_artifact_root(),
        "host": host,
        "port": port,
        "workers": 1,
    }
    flags = [f"--{key}={value}" for key, value in options.items()]
    os.execve(
        sys.executable, [sys.executable, "-m", "mlflow", "server", *flags], os.environ | _DISABLED_FEATURES
    )
