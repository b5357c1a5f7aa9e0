"""The command `ct models`."""

from argparse import Namespace

from plyscope.cli.output import print_json, print_table
from plyscope.cli.parsers import Commands, add_command


def add_models_command(commands: Commands) -> None:
    """Add `models`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope ct`.
    """
    add_command(commands, "models", "List the architectures and their parameter counts.", _run_models)


def _run_models(args: Namespace) -> None:
    from plyscope.ct.networks import ARCHITECTURES, count_architecture_parameters
    from plyscope.ct.phases import DEFAULT_PHASES

    def count_parameters(architecture: str, *, batch_norm: bool) -> int:
        return count_architecture_parameters(architecture, len(DEFAULT_PHASES), 1.0, batch_norm)

    rows = [
        {
            "name": name,
            "parameters": count_parameters(name, batch_norm=False),
            "parameters_with_batch_norm": count_parameters(name, batch_norm=True),
        }
        for name in ARCHITECTURES
    ]
    if args.json:
        print_json(rows)
        return
    print_table(
        ("name", " parameters", "with batch norm"),
        (
            (row["name"], f"{row['parameters']:>11,}", f"{row['parameters_with_batch_norm']:>15,}")
            for row in rows
        ),
    )
