"""The command `serve`."""

from argparse import Namespace

from plyscope.cli.flags import add_config_flags
from plyscope.cli.parsers import Commands, add_command
from plyscope.service.config import API_KEY_ENV_VAR, ServeConfig, read_config


def add_serve_command(commands: Commands) -> None:
    """Add `serve`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope`.
    """
    summary = "Serve the models over HTTP, with a web page for operators."
    parser = add_command(commands, "serve", summary, _run_serve, json_flag=False)
    parser.epilog = (
        "Each flag also has an environment variable, such as PLYSCOPE_JOBS_DIR. "
        f"If {API_KEY_ENV_VAR} is set, clients must send its value as a bearer token."
    )
    add_config_flags(parser, ServeConfig)


def _run_serve(args: Namespace) -> None:
    from plyscope.service.server import run_server

    run_server(read_config(vars(args)))
