"""The decision rule that turns limit checks into `pass`, `fail` or `review`."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from plyscope.core.schema import Fields, Record

Verdict = Literal["pass", "fail", "review"]

UNSPECIFIED_REASON_CODE = "unspecified"
_VERDICTS_BY_SEVERITY: tuple[Verdict, ...] = ("fail", "review", "pass")


class Reason(NamedTuple):
    """One reason for a verdict: a stable snake_case identifier for programs, and a sentence for people."""

    code: str
    message: str


class Check(Record):
    """One limit applied to one measurement. `measured`, `limit` and `origin` are formatted for the report."""

    name: str
    measured: str
    limit: str
    origin: str
    outcome: Verdict
    reason: str
    reason_code: str


def compare_to_limit(low: float, high: float, limit: float) -> Verdict:
    """Compare an interval with an upper limit.

    Parameters
    ----------
    low, high
        The bounds of the measured value.
    limit
        The highest acceptable value, in the same unit.

    Returns
    -------
    Verdict
        ``"pass"`` if the whole interval is within the limit, ``"fail"`` if all of it is over, else
        ``"review"``.

    Examples
    --------
    >>> compare_to_limit(1.9, 2.1, limit=2)
    'review'
    """
    if high <= limit:
        return "pass"
    return "fail" if low > limit else "review"


def compute_verdict(
    checks: Sequence[Check], review_reasons: Sequence[Reason]
) -> tuple[Verdict, list[Reason]]:
    """Combine limit checks into one verdict.

    Parameters
    ----------
    checks
        The outcome of each limit. Without any, the verdict is ``"review"``, with the code ``no_limit``.
    review_reasons
        Reasons why the measurements are unreliable. They rule out ``"fail"`` as well as ``"pass"``, since
        sound material must not be scrapped on a wrong measurement either.

    Returns
    -------
    verdict
        ``"review"`` if there are `review_reasons`, else the most severe outcome.
    reasons
        `review_reasons`, then the checks' reasons by descending severity.
    """
    sorted_checks = sorted(checks, key=lambda check: _VERDICTS_BY_SEVERITY.index(check.outcome))
    reasons = [*review_reasons, *(Reason(check.reason_code, check.reason) for check in sorted_checks)]
    if not checks:
        return "review", [*reasons, Reason("no_limit", "No limit applies.")]
    return ("review" if review_reasons else sorted_checks[0].outcome), reasons


def add_unspecified_reason_codes(fields: Fields) -> Fields:
    """Migrate a stored verdict from format version 1, which has no reason codes.

    Parameters
    ----------
    fields
        A decoded JSON object with ``reasons``, and optionally ``checks``.

    Returns
    -------
    dict
        A copy in which each reason and each check has the code ``unspecified``.
    """
    migrated = fields | {"reason_codes": [UNSPECIFIED_REASON_CODE] * len(fields["reasons"])}
    if "checks" in fields:
        migrated["checks"] = [check | {"reason_code": UNSPECIFIED_REASON_CODE} for check in fields["checks"]]
    return migrated
