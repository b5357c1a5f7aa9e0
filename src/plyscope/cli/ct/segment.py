"""The command `ct segment`."""

from argparse import Namespace
from pathlib import Path

from plyscope import ct
from plyscope.cli.arguments import add_check_argument, add_model_argument, add_output_argument
from plyscope.cli.ct.scan_result import print_scan_result
from plyscope.cli.exit_status import ExitStatus, get_verdict_status
from plyscope.cli.flags import add_config_flags, build_config
from plyscope.cli.output import print_error, print_json, print_table
from plyscope.cli.parsers import Commands, add_command
from plyscope.ct.config import SegmentConfig
from plyscope.ct.io.registry import describe_formats


def add_segment_command(commands: Commands) -> None:
    """Add `segment`.

    Parameters
    ----------
    commands
        The subparsers of `plyscope ct`.
    """
    summary = "Segment scans, and write their labels, particles, verdict and report."
    parser = add_command(commands, "segment", summary, _run_segment)
    parser.add_argument("scans", nargs="+", type=Path, metavar="SCAN", help=describe_formats())
    add_model_argument(parser, "ct")
    add_output_argument(parser, "the results")
    add_check_argument(parser)
    add_config_flags(parser, SegmentConfig)


def _run_segment(args: Namespace) -> ExitStatus:
    config = build_config(args, SegmentConfig)
    if len(args.scans) > 1:
        return _segment_batch(args, config)
    result = ct.segment(args.scans[0], args.model, args.out, config)
    print_scan_result(result, args.out, as_json=args.json)
    return get_verdict_status(result.verdict, check=args.check)


def _segment_batch(args: Namespace, config: SegmentConfig) -> ExitStatus:
    entries = ct.segment_many(args.scans, args.model, args.out, config)
    if args.json:
        print_json(entries)
    else:
        rows = [
            (scan, entry.result.verdict, entry.result.reasons[0])
            if entry.result
            else (scan, "error", entry.error)
            for scan, entry in zip(args.scans, entries, strict=True)
        ]
        print_table(("scan", "verdict", "reason"), rows)
        print(f"Summary: {args.out / 'summary' / 'batch.html'}")
    verdicts = [entry.result.verdict for entry in entries if entry.result]
    if error_count := len(entries) - len(verdicts):
        print_error(f"{error_count} of {len(entries)} scans could not be inspected.")
        return ExitStatus.INVALID_INPUT
    return get_verdict_status(*verdicts, check=args.check)
