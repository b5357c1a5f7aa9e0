"""The command `ct measure`."""

from argparse import Namespace
from pathlib import Path

from plyscope import ct
from plyscope.cli.arguments import add_check_argument, add_output_argument
from plyscope.cli.ct.scan_result import print_scan_result
from plyscope.cli.exit_status import ExitStatus, get_verdict_status
from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.parsers import Commands, add_command
from plyscope.ct.config import MeasureConfig


def add_measure_command(commands: Commands) -> None:
    """Add `measure`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope ct`.
    """
    parser = add_command(commands, "measure", "Measure the particles of any label volume.", _run_measure)
    labels_help = "a binary volume, or one with the labels 0 background, 1 void, 2 dry and 255 outside"
    parser.add_argument("labels", type=Path, help=labels_help)
    add_output_argument(parser, "the results")
    add_check_argument(parser)
    add_config_flags(parser, MeasureConfig)


def _run_measure(args: Namespace) -> ExitStatus:
    result = ct.measure(args.labels, args.out, build_config(args, MeasureConfig))
    print_scan_result(result, args.out, as_json=args.json)
    return get_verdict_status(result.verdict, check=args.check)
