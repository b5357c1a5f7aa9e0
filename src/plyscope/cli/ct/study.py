"""The command `ct study`."""

import sys
from argparse import Namespace
from contextlib import closing, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.output import format_optional, log_messages, print_json, print_table
from plyscope.cli.parsers import Commands, add_command
from plyscope.core.errors import InputError
from plyscope.ct.study.config import RunnerConfig, StudyConfig, StudyInputs
from plyscope.pipeline.paths import is_in_project

if TYPE_CHECKING:
    from plyscope.ct.study.results import StudyResult


def add_study_command(commands: Commands) -> None:
    """Add `study`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope ct`.
    """
    summary = "Compare architectures and hyperparameters, by the paper's protocol."
    parser = add_command(commands, "study", summary, _run_study)
    parser.epilog = "Run the same command again to resume. Omitted settings come from the preset."
    dataset_help = f"annotated patches (default: {StudyInputs().dataset})"
    parser.add_argument("dataset", nargs="?", metavar="DATASET", help=dataset_help)
    output_help = "the study's directory (default: one in results/ct/studies, named by settings and data)"
    parser.add_argument("-o", "--out", type=Path, help=output_help)
    update_help = "replace a different study in OUT, reusing its trials"
    parser.add_argument("--update", action="store_true", help=update_help)
    dry_run_flags = parser.add_mutually_exclusive_group()
    dry_run_flags.add_argument("--list", action="store_true", help="only print the grid, one line per trial")
    dry_run_flags.add_argument("--estimate", action="store_true", help="only print the estimated duration")
    add_config_flags(parser, StudyInputs, [name for name in StudyInputs.model_fields if name != "dataset"])
    add_config_flags(parser, StudyConfig)
    add_config_flags(parser, RunnerConfig)


def _run_study(args: Namespace) -> None:
    config, runner_config = build_config(args, StudyConfig), build_config(args, RunnerConfig)
    if args.list:
        _print_trials(config, as_json=args.json)
        return
    inputs = build_config(args, StudyInputs)
    if not (args.dataset or inputs.dataset.exists()):
        hint = "Name a dataset, or run this in a project; `plyscope init` creates one with sample data"
        raise InputError("no such directory", inputs.dataset, hint)
    from plyscope.pipeline.studies.ct_runner import StudyRunner

    runner = StudyRunner(inputs, config, runner_config, args.out)
    # Ray prints status messages to stdout, which is reserved for the result.
    if args.estimate:
        with redirect_stdout(sys.stderr), closing(runner):
            estimate = runner.estimate_duration()
        (print_json if args.json else print)(estimate)
        return
    with redirect_stdout(sys.stderr):
        result = runner.run(update=args.update, track=is_in_project() and bool(find_spec("mlflow")))
    if args.json:
        print(result.to_json())
    else:
        _print_summary(result)
    log_messages(f"Wrote {runner.output_directory / 'report.html'}")


def _print_trials(config: StudyConfig, *, as_json: bool) -> None:
    from plyscope.ct.study.grid import build_compact_trials, build_grid_trials

    trials = build_grid_trials(config)
    if as_json:
        print_json([{"name": trial.name, **trial.get_settings()} for trial in trials])
    else:
        for trial in trials:
            print(trial.name)
    if build_compact_trials(config):
        log_messages("In addition to this grid, the compact U-Net is trained once on each training set.")


def _print_summary(result: "StudyResult") -> None:
    rows = [
        (
            entry.name,
            entry.set_size,
            *(format_optional(entry.compute_mean_mcc([phase]), ".3f") for phase in result.phases),
            entry.note or ("" if entry.converged else "did not converge"),
        )
        for entry in result.models + result.baselines
    ]
    print(f"Mean MCC over the regions{', on synthetic data' if result.synthetic else ''}:")
    print_table(("model", "patches", *result.phases, ""), rows)
