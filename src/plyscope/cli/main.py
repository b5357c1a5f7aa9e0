"""The entry point of the `plyscope` command.

Handlers import slow libraries when they run, so that ``--help`` imports none of them.
"""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from plyscope.cli.errors import report_error
from plyscope.cli.exit_status import EXIT_STATUS_HELP, ExitStatus


def build_parser() -> argparse.ArgumentParser:
    """Build the parser of all commands. Parsed arguments carry their command's function as `handler`."""
    # Imported here, so that `main` reports a failed import as an internal error.
    from plyscope.cli.ct.group import add_ct_commands
    from plyscope.cli.project import add_project_commands
    from plyscope.cli.registry import add_registry_commands
    from plyscope.cli.serve import add_serve_command
    from plyscope.cli.tape.group import add_tape_commands

    parser = argparse.ArgumentParser(
        prog="plyscope",
        description="Quality control of composite prepreg, from CT scans and tape roughness profiles.",
        epilog=EXIT_STATUS_HELP,
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    add_ct_commands(commands)
    add_tape_commands(commands)
    add_serve_command(commands)
    add_project_commands(commands)
    add_registry_commands(commands)
    return parser


@contextmanager
def _log_to_stderr() -> Iterator[None]:
    logger = logging.getLogger("plyscope")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = [], True


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and report any exception on stderr.

    Parameters
    ----------
    argv
        The arguments after the program's name; by default, those of the process.

    Returns
    -------
    int
        The value of an `ExitStatus`.

    Raises
    ------
    SystemExit
        From argparse, after ``--help`` or a usage error.
    """
    try:
        args = build_parser().parse_args(argv)
        with _log_to_stderr():
            status = args.handler(args) or ExitStatus.SUCCESS
        print(end="", flush=True)  # reports a full disk behind a redirected stdout
        return int(status)
    except SystemExit:
        raise
    except BaseException as error:  # uncaught, it would exit with 1, which means a verdict
        return int(report_error(error))


def _discard_unwritable_output() -> None:
    """Otherwise Python flushes it again at exit, prints that error and changes the status to 120."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def run() -> None:
    """Run `main` on the process's arguments, and exit with its status."""
    # Garbage collection during torch's import and at exit would add about a second.
    gc.set_threshold(200_000, 10, 10)
    status = main()
    _discard_unwritable_output()
    if "triton" not in sys.modules:  # training imports it, and it reports frozen objects as leaks at exit
        gc.freeze()
    sys.exit(status)
