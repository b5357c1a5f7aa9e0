"""The command `ct evaluate`."""

from argparse import Namespace
from pathlib import Path

from plyscope import ct
from plyscope.cli.arguments import add_model_argument, add_output_argument
from plyscope.cli.output import format_optional, print_json, print_table
from plyscope.cli.parsers import Commands, add_command


def add_evaluate_command(commands: Commands) -> None:
    """Add `evaluate`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope ct`.
    """
    parser = add_command(commands, "evaluate", "Evaluate a model on annotated patches.", _run_evaluate)
    split_help = "a directory with images/ and masks/, or with one such subdirectory per region"
    parser.add_argument("split", type=Path, help=split_help)
    add_model_argument(parser, "ct")
    add_output_argument(parser, "a report with error overlays", required=False)


def _run_evaluate(args: Namespace) -> None:
    evaluation = ct.evaluate(args.split, args.model, args.out)
    if args.json:
        print_json(evaluation)
        return
    rows = [
        (
            region,
            phase,
            *(
                format_optional(value, ".3f")
                for value in (scores.mcc, scores.dice, scores.precision, scores.recall)
            ),
            f"{scores.fraction_percent:.2f}%",
            f"{scores.true_fraction_percent:.2f}%",
        )
        for region, phase_scores in {"all": evaluation.phases, **evaluation.regions}.items()
        for phase, scores in phase_scores.items()
    ]
    print_table(("region", "phase", "MCC", "Dice", "precision", "recall", "predicted", "annotated"), rows)
    if evaluation.model.synthetic:
        print("The model was trained on the synthetic sample.")
    print(
        f"Report: {args.out / 'report.html'}" if args.out else "Add -o DIR for a report with error overlays."
    )
