"""The command `tape roughness`."""

from argparse import Namespace

from plyscope import tape
from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.output import format_optional, log_messages, print_json, print_table
from plyscope.cli.parsers import Commands, add_command
from plyscope.cli.tape.profile_input import add_file_arguments, read_input_profiles
from plyscope.tape.config import FilterConfig

_LENGTH_PARAMETERS = ("Pa", "Pq", "Pt", "Ra", "Rq", "Rp", "Rv", "Rz", "Rt", "RSm")
_DIMENSIONLESS_PARAMETERS = ("Psk", "Pku", "Rsk", "Rku", "Rdq")


def add_roughness_command(commands: Commands) -> None:
    """Add `roughness`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope tape`.
    """
    summary = "Compute the ISO 4287 parameters of each profile."
    parser = add_command(commands, "roughness", summary, _run_roughness)
    add_file_arguments(parser)
    add_config_flags(parser, FilterConfig)


def _run_roughness(args: Namespace) -> None:
    config = build_config(args, FilterConfig)
    results = tape.roughness(read_input_profiles(args), config)
    log_messages(*(note for result in results for note in result.notes))
    if args.json:
        print_json(results)
        return
    names = _LENGTH_PARAMETERS + _DIMENSIONLESS_PARAMETERS
    header = ["profile", *(f"{name} (µm)" for name in _LENGTH_PARAMETERS), *_DIMENSIONLESS_PARAMETERS]
    rows = [[result.name, *(format_optional(getattr(result, name)) for name in names)] for result in results]
    if len(rows) == 1:  # transpose, for one parameter per line
        header, *rows = map(list, zip(header, *rows, strict=True))
    print_table(header, rows)
