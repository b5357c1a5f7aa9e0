"""The command `tape models`."""

from argparse import Namespace

from plyscope.cli.output import print_json, print_table
from plyscope.cli.parsers import Commands, add_command


def add_models_command(commands: Commands) -> None:
    """Add `models`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope tape`.
    """
    add_command(commands, "models", "List the architectures.", _run_models)


def _run_models(args: Namespace) -> None:
    from plyscope.tape.networks import ARCHITECTURES

    rows = [
        {
            "name": name,
            "descriptors": architecture.rank,
            "steps": architecture.steps,
            "summary": architecture.summary,
        }
        for name, architecture in ARCHITECTURES.items()
    ]
    if args.json:
        print_json(rows)
    else:
        print_table(rows[0].keys(), (row.values() for row in rows))
