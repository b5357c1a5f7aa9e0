"""The command `ct suggest`."""

from argparse import Namespace
from pathlib import Path

from plyscope import ct
from plyscope.cli.arguments import add_model_argument, add_output_argument
from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.output import print_json
from plyscope.cli.parsers import Commands, add_command
from plyscope.ct.config import SuggestConfig
from plyscope.ct.io.registry import describe_formats


def add_suggest_command(commands: Commands) -> None:
    """Add `suggest`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope ct`.
    """
    summary = "Extract the patches of a scan that are most useful to annotate."
    parser = add_command(commands, "suggest", summary, _run_suggest)
    parser.add_argument("scan", type=Path, help=describe_formats())
    add_model_argument(parser, "ct", required=False)
    add_output_argument(parser, "the patches", metavar="DIR")
    parser.add_argument("-n", dest="count", metavar="VALUE", help="short for --count")
    add_config_flags(parser, SuggestConfig)


def _run_suggest(args: Namespace) -> None:
    suggestions = ct.suggest(args.scan, args.out, args.model, build_config(args, SuggestConfig))
    if args.json:
        print_json(suggestions)
        return
    print(
        f"Wrote {len(suggestions)} patches to {args.out / 'images'}. Put their masks in {args.out / 'masks'}."
    )
