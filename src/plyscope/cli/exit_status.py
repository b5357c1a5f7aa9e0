"""The exit statuses of the `plyscope` command."""

from enum import IntEnum

from plyscope.core.verdict import Verdict

EXIT_STATUS_HELP = (
    "Exit status: 0 success; 1 with --check, a verdict other than pass; 2 invalid input; "
    "3 internal error; 130 interrupted."
)


class ExitStatus(IntEnum):
    """The outcome of a command. Status 1 is reserved for verdicts, so that a script can rely on it."""

    SUCCESS = 0
    CHECK_FAILED = 1
    INVALID_INPUT = 2
    INTERNAL_ERROR = 3
    INTERRUPTED = 130


def get_verdict_status(*verdicts: Verdict, check: bool) -> ExitStatus:
    """Map the verdicts of a completed command to its exit status.

    Parameters
    ----------
    *verdicts
        One verdict per scan or specimen.
    check
        Whether ``--check`` was given.

    Returns
    -------
    ExitStatus
        `CHECK_FAILED` if `check` is set and any verdict is not ``"pass"``; otherwise `SUCCESS`.

    Examples
    --------
    >>> get_verdict_status("pass", "review", check=True)
    <ExitStatus.CHECK_FAILED: 1>
    >>> get_verdict_status("fail", check=False)
    <ExitStatus.SUCCESS: 0>
    """
    if check and any(verdict != "pass" for verdict in verdicts):
        return ExitStatus.CHECK_FAILED
    return ExitStatus.SUCCESS
