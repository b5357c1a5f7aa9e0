"""The time source for job and model timestamps."""

from datetime import UTC, datetime


def get_utc_now() -> datetime:
    """Return the current time, with the UTC time zone."""
    return datetime.now(UTC)
