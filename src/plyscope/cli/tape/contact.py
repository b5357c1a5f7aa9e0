"""The command `tape contact`."""

from argparse import Namespace

from plyscope import tape
from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.output import log_messages, print_json, print_table
from plyscope.cli.parsers import Commands, add_command
from plyscope.cli.tape.profile_input import add_file_arguments, read_input_profiles
from plyscope.tape.config import CONTACT_LEVELS, ContactConfig

TRAVEL_COLUMNS = tuple(f"to {level}% (µm)" for level in CONTACT_LEVELS)


def add_contact_command(commands: Commands) -> None:
    """Add `contact`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope tape`.
    """
    parser = add_command(commands, "contact", "Simulate the degree of intimate contact (DIC).", _run_contact)
    add_file_arguments(parser)
    add_config_flags(parser, ContactConfig)


def _run_contact(args: Namespace) -> None:
    config = build_config(args, ContactConfig)
    results = tape.contact(read_input_profiles(args), config)
    log_messages(*results[0].notes)
    if args.json:
        print_json(results)
        return
    print("Plate travel to each degree of contact; --json gives the curves.")
    print_table(
        ["profile", *TRAVEL_COLUMNS], ([result.name, *result.travel_um.values()] for result in results)
    )
