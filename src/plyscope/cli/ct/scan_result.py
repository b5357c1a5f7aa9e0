"""Printing of one scan's result, for `ct segment` and `ct measure`."""

from pathlib import Path
from typing import TYPE_CHECKING

from plyscope.cli.output import print_json, print_table, sanitize_text

if TYPE_CHECKING:
    from plyscope.ct.analysis.result import ScanResult


def print_scan_result(result: "ScanResult", output_directory: Path, *, as_json: bool) -> None:
    """Print the verdict, its reasons, the phase fractions and the path of the report.

    Parameters
    ----------
    result
        The scan's result.
    output_directory
        The directory that holds the report.
    as_json
        Whether to print the whole result as JSON instead.
    """
    if as_json:
        print_json(result)
        return
    print(f"{sanitize_text(result.source)}: {result.verdict.upper()}")
    for message in result.reasons + result.notes:
        print(f"  {message}")
    rows = [(name, f"{phase.fraction_percent:.2f}%", phase.count) for name, phase in result.phases.items()]
    print_table(("phase", "fraction", "particles"), rows)
    print(f"Report: {output_directory / 'report.html'}")
