"""The command `tape predict`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from plyscope import tape
from plyscope.cli.arguments import add_check_argument, add_model_argument, add_output_argument
from plyscope.cli.exit_status import ExitStatus, get_verdict_status
from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.output import format_optional, log_messages, print_json, print_table, sanitize_text
from plyscope.cli.parsers import Commands, add_command
from plyscope.cli.tape.contact import TRAVEL_COLUMNS
from plyscope.cli.tape.profile_input import add_file_arguments, read_input_profiles
from plyscope.core.io.atomic import require_unused_path
from plyscope.tape.config import PredictConfig

if TYPE_CHECKING:
    from plyscope.tape.inference.results import Prediction, PredictionFields

_MAX_LISTED_PROFILES = 30


def add_predict_command(commands: Commands) -> None:
    """Add `predict`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope tape`.
    """
    summary = "Predict the class, descriptors and DIC of a specimen, with a verdict."
    parser = add_command(commands, "predict", summary, _run_predict)
    add_model_argument(parser, "tape")
    add_output_argument(parser, "the CSV files and the report", required=False)
    add_check_argument(parser)
    parser.add_argument(
        "--specimen", action="store_true", help="print only the result for the whole specimen"
    )
    add_config_flags(parser, PredictConfig)
    add_file_arguments(parser)


def _run_predict(args: Namespace) -> ExitStatus:
    config = build_config(args, PredictConfig)
    if args.out:
        require_unused_path(args.out)
    profiles = read_input_profiles(args)
    prediction = tape.predict(tape.load_model(args.model), profiles, config)
    log_messages(*prediction.specimen.notes)
    if args.out:
        tape.write_prediction(args.out, prediction, profiles)
        log_messages(f"Wrote {args.out / 'report.html'}")
    if args.json and args.specimen:
        print_json({"model": prediction.model, **prediction.specimen.model_dump()})
    elif args.json:
        print_json(prediction.profiles)
    else:
        _print_prediction(prediction, max_profiles=0 if args.specimen else _MAX_LISTED_PROFILES)
    return get_verdict_status(prediction.specimen.verdict, check=args.check)


def _print_prediction(prediction: "Prediction", *, max_profiles: int) -> None:
    specimen, profile_count = prediction.specimen, len(prediction.profiles)
    rows = [_format_row(profile.name, profile) for profile in prediction.profiles[:max_profiles]]
    listed_count = len(rows)
    if not listed_count == profile_count == 1:  # with one profile, the specimen's row would repeat it
        rows.append(_format_row("specimen", specimen))
    print_table(["profile", "class", "probability", "gap (%)", *TRAVEL_COLUMNS], rows)
    if 0 < listed_count < profile_count:
        print(f"The first {listed_count} of {profile_count:,} profiles are listed; -o and --json give all.")
    print(f"\nVerdict: {specimen.verdict}")
    for reason in specimen.reasons:
        print(sanitize_text(f"  {reason}"))


def _format_row(name: str, result: "PredictionFields") -> list[str]:
    probability = (result.probabilities or {}).get(result.tape_class or "")
    return [
        name,
        result.tape_class or "–",
        format_optional(probability, ".3f"),
        format_optional(result.gap_percent, ".2f"),
        *(f"{travel:.2f}" for travel in result.travel_um.values()),
    ]
