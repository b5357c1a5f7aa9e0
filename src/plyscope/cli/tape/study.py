"""The command `tape study`."""

from argparse import Namespace
from pathlib import Path

from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.output import format_optional, log_messages, print_json, print_table
from plyscope.cli.parsers import Commands, add_command
from plyscope.cli.tape.train import DATASET_HELP
from plyscope.pipeline.paths import TAPE_DATASET
from plyscope.tape.config import StudyConfig

_LISTED_SETTINGS = {"split", "arch", "rank", "size", "steps", "batch"}
_LISTED_SCORES = ("accuracy", "delta_dic_mean", "delta_dic_outliers", "reconstruction_percent")


def add_study_command(commands: Commands) -> None:
    """Add `study`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope tape`.
    """
    summary = "Train and compare the paper's models under both splits."
    parser = add_command(commands, "study", summary, _run_study)
    dataset_help = f"{DATASET_HELP} (default: {TAPE_DATASET} if it exists, or else the synthetic sample)"
    parser.add_argument("dataset", type=Path, nargs="?", metavar="DATASET", help=dataset_help)
    output_help = "a new or empty directory for the results (default: %(default)s)"
    parser.add_argument("-o", "--out", type=Path, default=Path("tape-study"), help=output_help)
    parser.add_argument("--list", action="store_true", help="only print the trials, one per line")
    add_config_flags(parser, StudyConfig)


def _run_study(args: Namespace) -> None:
    config = build_config(args, StudyConfig)
    if args.list:
        _print_trials(config, as_json=args.json)
        return
    from plyscope.tape.study.runner import run_study

    dataset = args.dataset or (TAPE_DATASET if TAPE_DATASET.is_dir() else None)
    result = run_study(dataset, args.out, config)
    log_messages(f"Wrote {args.out / 'report.html'}")
    leaderboard = result.build_leaderboard()
    if args.json:
        print_json(leaderboard)
        return
    print(f"Scores on {'synthetic data' if result.synthetic else 'your data'}; delta_dic is in %:")
    rows = [
        [entry["model"], entry["split"], *(format_optional(entry.get(name)) for name in _LISTED_SCORES)]
        for entry in leaderboard
    ]
    print_table(["model", "split", *_LISTED_SCORES], rows)


def _print_trials(config: StudyConfig, *, as_json: bool) -> None:
    from plyscope.tape.study.trials import plan_trials

    trials = [
        {"model": name, **settings.model_dump(include=_LISTED_SETTINGS)}
        for name, settings in plan_trials(config)
    ]
    if as_json:
        print_json(trials)
        return
    for trial in trials:
        print(" ".join(f"{key}={value}" for key, value in trial.items()))
