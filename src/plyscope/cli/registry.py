"""The commands that change the champion: `promote` and `rollback`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from plyscope.cli.output import print_json, print_table, sanitize_text
from plyscope.cli.parsers import Commands, add_command
from plyscope.core.errors import InputError
from plyscope.pipeline.paths import get_project_root, is_in_project

if TYPE_CHECKING:
    from plyscope.pipeline.registry.promotion import PromotionDecision, VersionSummary


def add_registry_commands(commands: Commands) -> None:
    """Add `promote` and `rollback`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope`.
    """
    summary = "Make a model the champion, and export it to models/."
    promote_parser = add_command(commands, "promote", summary, _run_promote)
    rollback_parser = add_command(commands, "rollback", "Restore the previous champion.", _run_rollback)
    for parser in (promote_parser, rollback_parser):
        parser.add_argument("kind", choices=("ct", "tape"), help="the kind of model")
    actions = promote_parser.add_mutually_exclusive_group(required=True)
    actions.add_argument(
        "version",
        nargs="?",
        metavar="VERSION",
        help="a version number, `latest`, `champion` (to export it again), or a model directory",
    )
    actions.add_argument("--list", action="store_true", help="list the registered versions instead")


def _require_project() -> None:
    if not is_in_project():
        hint = "Run this in the directory that contains dvc.yaml"
        raise InputError("is not a plyscope project", get_project_root(), hint)


def _run_promote(args: Namespace) -> None:
    _require_project()
    from plyscope.pipeline.registry.promotion import list_versions, promote_version

    if args.list:
        _print_versions(list_versions(args.kind), as_json=args.json)
    else:
        _print_decision(promote_version(args.kind, args.version), as_json=args.json)


def _run_rollback(args: Namespace) -> None:
    _require_project()
    from plyscope.pipeline.registry.promotion import roll_back_champion

    _print_decision(roll_back_champion(args.kind), as_json=args.json)


def _print_versions(summaries: list["VersionSummary"], *, as_json: bool) -> None:
    if as_json:
        print_json(summaries)
        return
    rows = [
        (
            summary.version,
            summary.architecture,
            summary.hash[:12],
            "synthetic" if summary.synthetic else "real",
            "*" if summary.champion else "",
        )
        for summary in summaries
    ]
    print_table(("version", "architecture", "hash", "data", "champion"), rows)


def _print_decision(decision: "PromotionDecision", *, as_json: bool) -> None:
    if as_json:
        print_json(decision)
    else:
        print(sanitize_text(str(decision)))
