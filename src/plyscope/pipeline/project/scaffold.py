"""Creation of a new project from the pipeline's template files."""

import logging
import re
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

from plyscope.core.errors import InputError
from plyscope.core.io.atomic import require_unused_path
from plyscope.pipeline.project.sample_data import ensure_sample_data

# The templates are the checkout's own files. `force-include` in pyproject.toml copies each to the wheel's
# template directory, under the name given here.
TEMPLATE_FILENAMES = {
    "dvc.yaml": "dvc.yaml",
    "params.yaml": "params.yaml",
    ".gitignore": "gitignore",
    ".dvc/config": "dvc-config",
}
_PACKAGED_TEMPLATE_DIRECTORY = Path(__file__).parents[1] / "template"
_SOURCE_DEPENDENCY = re.compile(r"^ *- src/.*\n", re.MULTILINE)
_COMMIT_OPTIONS = (
    *("-c", "user.name=plyscope"),
    *("-c", "user.email=plyscope@localhost"),
    *("-c", "commit.gpgsign=false"),
)


def init_project(directory: Path) -> None:
    """Create a Git and DVC repository with the pipeline, the sample data and one commit.

    On any error or interruption, the files created so far are removed.

    Parameters
    ----------
    directory
        The project's root: absent, or an empty directory.

    Raises
    ------
    InputError
        If `directory` is not empty, or Git is missing or fails.
    """
    from dvc.repo import Repo

    logging.getLogger("dvc").setLevel(logging.WARNING)  # DVC suggests the Git commands that are run below
    require_unused_path(directory)
    if shutil.which("git") is None:
        raise InputError("a project needs Git, which is not on PATH", hint="Install Git")
    directory_existed = directory.exists()
    # Not created atomically: renaming over the directory would invalidate a shell's working directory in it.
    directory.mkdir(parents=True, exist_ok=True)
    try:
        with chdir(directory):
            _run_git("init")
            Repo.init(".").close()
            for relative_path in TEMPLATE_FILENAMES:
                Path(relative_path).write_text(_render_template(relative_path), encoding="utf-8")
            ensure_sample_data()
            _run_git("add", ".")
            # `dvc exp run` needs a commit.
            _run_git(*_COMMIT_OPTIONS, "commit", "-m", "Start a plyscope project")
    except BaseException:
        for created_path in directory.iterdir() if directory_existed else [directory]:
            if created_path.is_dir():
                shutil.rmtree(created_path)
            else:
                created_path.unlink()
        raise


def _render_template(relative_path: str) -> str:
    """Read a template, and remove its dependencies on src/, which a new project does not have."""
    if _PACKAGED_TEMPLATE_DIRECTORY.exists():
        source = _PACKAGED_TEMPLATE_DIRECTORY / TEMPLATE_FILENAMES[relative_path]
    else:
        source = Path(__file__).parents[4] / relative_path  # the root of the checkout
    return _SOURCE_DEPENDENCY.sub("", source.read_text(encoding="utf-8"))


def _run_git(*arguments: str) -> None:
    process = subprocess.run(["git", *arguments], capture_output=True, text=True)
    if process.returncode:
        raise InputError(f"Git exited with status {process.returncode}: {process.stderr.strip()}")
