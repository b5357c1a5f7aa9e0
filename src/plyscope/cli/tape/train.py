"""The command `tape train`."""

from argparse import Namespace
from pathlib import Path

from plyscope import tape
from plyscope.cli.arguments import add_output_argument
from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.output import format_optional, print_json, print_table, sanitize_text
from plyscope.cli.parsers import Commands, add_command
from plyscope.tape.config import TrainConfig

DATASET_HELP = "a directory with the layout <class>/<specimen file>"


def add_train_command(commands: Commands) -> None:
    """Add `train`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope tape`.
    """
    parser = add_command(commands, "train", "Train a model, and score it on held-out specimens.", _run_train)
    parser.add_argument("dataset", type=Path, metavar="DATASET", help=DATASET_HELP)
    add_output_argument(parser, "the model", metavar="MODEL")
    add_config_flags(parser, TrainConfig)


def _run_train(args: Namespace) -> None:
    config = build_config(args, TrainConfig)
    manifest, _ = tape.train(args.dataset, args.out, config)
    if args.json:
        print_json(manifest)
        return
    data_kind = "synthetic data" if manifest.synthetic else "data"
    title = f"Wrote {args.out}. Scores on held-out {data_kind} ({config.split} split); delta_dic is in %:"
    print(sanitize_text(title))
    print_table(
        ["score", "value"], ((name, format_optional(value)) for name, value in manifest.scores.items())
    )
