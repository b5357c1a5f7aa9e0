"""The directory layout of a project. Relative paths start at its root, where the stages run."""

import os
from pathlib import Path
from urllib.parse import quote

DATA_DIRECTORY = Path("data")
RESULTS_DIRECTORY = Path("results")

CT_DATASET = DATA_DIRECTORY / "ct"
CT_RESULTS = RESULTS_DIRECTORY / "ct"
CT_MODEL = CT_RESULTS / "model"
CT_STUDY = CT_RESULTS / "study"

TAPE_DATASET = DATA_DIRECTORY / "tape"
TAPE_RESULTS = RESULTS_DIRECTORY / "tape"
TAPE_MODEL = TAPE_RESULTS / "model"

# Written to CT_RESULTS and TAPE_RESULTS by the `validate` stage. It holds the hash of the validated dataset.
VALIDATION_STAMP_FILENAME = "checked.txt"


def get_project_root() -> Path:
    """Return the absolute path of the project, also from within a queued DVC experiment."""
    # A queued experiment runs in a temporary copy, and DVC_ROOT then names the original project.
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def get_store_directory() -> Path:
    """Return the absolute path of the MLflow store, which holds the database and the artifacts."""
    return get_project_root() / "mlflow"


def get_database_path() -> Path:
    """Return the absolute path of MLflow's SQLite database."""
    return get_store_directory() / "mlflow.db"


def get_artifact_root() -> Path:
    """Return the absolute path of the directory that holds the artifacts of all MLflow runs."""
    return get_store_directory() / "artifacts"


def get_store_uri() -> str:
    """Return the URI of MLflow's database, for both tracking and the registry."""
    return f"sqlite:///{quote(get_database_path().as_posix(), safe='/:')}"


def get_export_directory(kind: str) -> Path:
    """Return the directory to which the champion is exported.

    Parameters
    ----------
    kind
        The model kind: ``"ct"`` or ``"tape"``.

    Returns
    -------
    Path
        The absolute path of ``models/<kind>``, which may not exist yet.
    """
    return get_project_root() / "models" / kind


def is_in_project() -> bool:
    """Return whether the project root holds an MLflow database or a dvc.yaml."""
    return get_database_path().is_file() or (get_project_root() / "dvc.yaml").is_file()
