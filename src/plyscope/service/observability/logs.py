"""Logs as one JSON object per line on stderr. No line has an API key, a client-supplied name or any data."""

import logging
import traceback
from typing import Any, override

from pythonjsonlogger.json import JsonFormatter

logger = logging.getLogger("plyscope.service")


def format_redacted_traceback(error: BaseException) -> list[str]:
    """Format a traceback without the exception's message, which may quote the input.

    Parameters
    ----------
    error
        The exception.

    Returns
    -------
    list of str
        ``file:line function`` for each frame, then the name of the exception's type.
    """
    frames = traceback.extract_tb(error.__traceback__)
    return [*(f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames), type(error).__name__]


class _RedactingFormatter(JsonFormatter):
    @override
    def formatException(self, ei: Any) -> list[str]:  # type: ignore[override]
        return format_redacted_traceback(ei[1]) if ei[1] else []


def configure_logging() -> None:
    """Send all logs and warnings of this process to stderr as JSON."""
    handler = logging.StreamHandler()
    field_names = {"levelname": "level", "message": "event", "exc_info": "traceback"}
    handler.setFormatter(
        _RedactingFormatter(["levelname", "message"], rename_fields=field_names, timestamp="time")
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for name in (logger.name, "bentoml", "uvicorn.error"):  # `bentoml serve` reformats the last two
        named_logger = logging.getLogger(name)
        named_logger.handlers, named_logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    # These log the names of uploaded files, or quote the bytes that they fail to parse.
    for name in ("plyscope.ct", "plyscope.tape", "python_multipart", "py.warnings"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
