"""The FILE argument of the commands that analyze one file of profiles."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from plyscope import tape
from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.output import log_messages
from plyscope.tape.config import ReadConfig

if TYPE_CHECKING:
    from plyscope.tape import Profiles


def add_file_arguments(parser: ArgumentParser) -> None:
    """Add FILE, and the flags that control how it is read.

    Parameters
    ----------
    parser
        The command's parser.
    """
    help_text = "a table (csv, tsv, txt, xlsx) or an instrument file (x3p, sur, plu, opdx, ...)"
    parser.add_argument("file", type=Path, metavar="FILE", help=help_text)
    add_config_flags(parser, ReadConfig)


def read_input_profiles(args: Namespace) -> "Profiles":
    """Read FILE, and log the number, length, spacing and units of its profiles.

    Parameters
    ----------
    args
        The parsed arguments of a command with `add_file_arguments`.

    Returns
    -------
    Profiles
        The file's profiles, in µm.

    Raises
    ------
    InputError
        If a flag is invalid, or the file cannot be read.
    """
    profiles = tape.read_profiles(args.file, build_config(args, ReadConfig))
    min_length, max_length = min(map(len, profiles.lines)), max(map(len, profiles.lines))
    length_text = f"{min_length:,}" if min_length == max_length else f"{min_length:,} to {max_length:,}"
    count_text = f"{len(profiles):,} profile{'s' if len(profiles) > 1 else ''}"
    filled_count = sum(profiles.filled_points)
    filled_text = f"; {filled_count:,} missing points filled" if filled_count else ""
    log_messages(
        f"{args.file}: {count_text} of {length_text} points at {profiles.spacing_um:g} µm; "
        f"{profiles.units}{filled_text}."
    )
    return profiles
