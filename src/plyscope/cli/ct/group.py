"""The command group `ct`."""

from plyscope.cli.ct.evaluate import add_evaluate_command
from plyscope.cli.ct.measure import add_measure_command
from plyscope.cli.ct.models import add_models_command
from plyscope.cli.ct.segment import add_segment_command
from plyscope.cli.ct.study import add_study_command
from plyscope.cli.ct.suggest import add_suggest_command
from plyscope.cli.ct.train import add_train_command
from plyscope.cli.parsers import Commands, add_group


def add_ct_commands(commands: Commands) -> None:
    """Add `ct` and its subcommands.

    Parameters
    ----------
    commands
        The subparsers of `plyscope`.
    """
    group = add_group(commands, "ct", "Detect voids and dry areas in X-ray CT scans.")
    add_train_command(group)
    add_segment_command(group)
    add_measure_command(group)
    add_evaluate_command(group)
    add_suggest_command(group)
    add_models_command(group)
    add_study_command(group)
