"""The command `ct train`."""

from argparse import Namespace
from pathlib import Path

from plyscope import ct
from plyscope.cli.arguments import add_output_argument
from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.output import print_json, print_table
from plyscope.cli.parsers import Commands, add_command
from plyscope.ct.config import TrainConfig


def add_train_command(commands: Commands) -> None:
    """Add `train`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope ct`.
    """
    parser = add_command(commands, "train", "Train a model on annotated patches.", _run_train)
    parser.add_argument("dataset", type=Path, help="a directory with train/images and train/masks")
    add_output_argument(parser, "the model", metavar="MODEL")
    add_config_flags(parser, TrainConfig)


def _run_train(args: Namespace) -> None:
    model, history = ct.train(args.dataset, args.out, build_config(args, TrainConfig))
    manifest = model.manifest
    if args.json:
        print_json(manifest)
        return
    rows = [
        (phase, f"{manifest.scores[f'control_mcc_{phase}']:.3f}", cutoff)
        for phase, cutoff in manifest.cutoffs.items()
    ]
    print_table(("phase", "control MCC", "cutoff"), rows)
    data_note = " on synthetic data" if manifest.synthetic else ""
    print(f"Trained {manifest.architecture}{data_note} in {history.seconds:.0f} s: {args.out}")
