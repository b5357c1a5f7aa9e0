"""Classification and reporting of the exceptions that end a command."""

import sys
import traceback
from contextlib import suppress

from plyscope.cli.exit_status import ExitStatus
from plyscope.cli.output import print_error
from plyscope.core.errors import RESOURCE_ERRNOS, InputError, find_disk_full_cause

_EXTRA_BY_MODULE = {
    **dict.fromkeys(["mlflow", "dvc", "great_expectations", "pandas"], "pipeline"),
    **dict.fromkeys(["bentoml", "fastapi", "starlette", "uvicorn", "anyio", "persistqueue"], "serve"),
    **dict.fromkeys(["prometheus_client", "pythonjsonlogger"], "serve"),
    "ray": "ray",
}


def report_error(error: BaseException) -> ExitStatus:
    """Print an exception to stderr: one message for invalid input, or a traceback for an internal error.

    Parameters
    ----------
    error
        The exception that ended the command. An interruption or a closed pipe prints nothing.

    Returns
    -------
    ExitStatus
        `INTERRUPTED`, `INVALID_INPUT` or `INTERNAL_ERROR`.
    """
    if isinstance(error, KeyboardInterrupt | BrokenPipeError):
        return ExitStatus.INTERRUPTED
    if message := _describe_input_error(error):
        with suppress(OSError):  # stderr may be on a full disk too, and the status must still be right
            print_error(message)
        return ExitStatus.INVALID_INPUT
    with suppress(OSError):
        traceback.print_exception(error, file=sys.stderr)
        print_error(f"internal error ({type(error).__name__}). Include the traceback above in a bug report.")
    return ExitStatus.INTERNAL_ERROR


def _describe_input_error(error: BaseException) -> str | None:
    """Return the message for an error that the user can correct, or None for an internal error."""
    if cause := find_disk_full_cause(error):
        hint = "Free disk space, raise the quota or write to another disk, and run the command again"
        cause = f"cannot write the output, because the disk is full or a quota is reached ({cause})"
        return str(InputError(cause, getattr(error, "filename", None), hint))
    match error:
        case InputError():
            return str(error)
        # An OSError without errno comes from a library, not from a system call on the user's path.
        case OSError(errno=int(number)) if number not in RESOURCE_ERRNOS:
            return str(InputError(error.strerror or str(error), error.filename))
        case ModuleNotFoundError(name=str(name)) if name in _EXTRA_BY_MODULE:
            return f"this command needs {name}. Install plyscope with its [{_EXTRA_BY_MODULE[name]}] extra."
        case _:
            return None
