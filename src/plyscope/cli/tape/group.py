"""The command group `tape`."""

from plyscope.cli.parsers import Commands, add_group
from plyscope.cli.tape.contact import add_contact_command
from plyscope.cli.tape.models import add_models_command
from plyscope.cli.tape.predict import add_predict_command
from plyscope.cli.tape.roughness import add_roughness_command
from plyscope.cli.tape.study import add_study_command
from plyscope.cli.tape.train import add_train_command


def add_tape_commands(commands: Commands) -> None:
    """Add `tape` and its subcommands.

    Parameters
    ----------
    commands
        The subparsers of `plyscope`.
    """
    summary = "Determine the roughness, class and intimate contact of tapes from their profiles."
    group = add_group(commands, "tape", summary)
    add_roughness_command(group)
    add_contact_command(group)
    add_train_command(group)
    add_predict_command(group)
    add_study_command(group)
    add_models_command(group)
