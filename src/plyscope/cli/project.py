"""The commands that act on a whole project: `init`, `data`, `stage` and `ui`."""

from argparse import Namespace
from pathlib import Path

from plyscope.cli.parsers import Commands, add_command


def add_project_commands(commands: Commands) -> None:
    """Add `init`, `data`, `stage` and `ui`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope`.
    """
    summary = "Create a DVC project with sample data."
    parser = add_command(commands, "init", summary, _run_init, json_flag=False)
    parser.add_argument("directory", type=Path, metavar="DIR", help="a new or empty directory")

    summary = "Write the synthetic sample to data/, if that is absent."
    add_command(commands, "data", summary, _run_data, json_flag=False)

    summary = "Run one pipeline stage; `dvc repro` calls this."
    parser = add_command(commands, "stage", summary, _run_stage, json_flag=False)
    parser.add_argument("name", help="the stage's name in dvc.yaml")

    summary = "Serve the MLflow UI for this project."
    parser = add_command(commands, "ui", summary, _run_ui, json_flag=False)
    host_help = "the address to listen on; the UI has no authentication (default: %(default)s)"
    parser.add_argument("--host", default="127.0.0.1", help=host_help)
    parser.add_argument("--port", type=int, default=5000, help="the port to listen on (default: %(default)s)")


def _run_init(args: Namespace) -> None:
    from plyscope.pipeline.project.scaffold import init_project

    init_project(args.directory)
    print(f"Created {args.directory}. Run `dvc repro` in it.")


def _run_data(args: Namespace) -> None:
    from plyscope.pipeline.project.sample_data import ensure_sample_data

    ensure_sample_data()


def _run_stage(args: Namespace) -> None:
    from plyscope.pipeline.stages.dispatch import run_stage

    run_stage(args.name)


def _run_ui(args: Namespace) -> None:
    from plyscope.pipeline.tracking.ui import serve_ui

    serve_ui(args.host, args.port)
