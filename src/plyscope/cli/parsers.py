"""Creation of the subparsers for commands and command groups."""

import argparse
from collections.abc import Callable

from plyscope.cli.exit_status import ExitStatus

type Commands = argparse._SubParsersAction[argparse.ArgumentParser]
type Handler = Callable[[argparse.Namespace], ExitStatus | None]


def add_group(commands: Commands, name: str, summary: str) -> Commands:
    """Add a command that has subcommands.

    Parameters
    ----------
    commands
        The parent's subparsers.
    name
        The group's name on the command line.
    summary
        One sentence for the help.

    Returns
    -------
    Commands
        The group's subparsers.
    """
    parser = commands.add_parser(name, help=summary, description=summary)
    return parser.add_subparsers(required=True, metavar="COMMAND")


def add_command(
    commands: Commands, name: str, summary: str, handler: Handler, *, json_flag: bool = True
) -> argparse.ArgumentParser:
    """Add a command.

    Parameters
    ----------
    commands
        The parent's subparsers.
    name
        The command's name on the command line.
    summary
        One sentence for the help.
    handler
        Runs the command on the parsed arguments. Returning None means success.
    json_flag
        Whether to add ``--json``.

    Returns
    -------
    argparse.ArgumentParser
        The command's parser, for its other arguments.
    """
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(handler=handler)
    if json_flag:
        parser.add_argument("--json", action="store_true", help="print only the result on stdout, as JSON")
    return parser
