"""``ct segment`` on several scans: one output directory for each, and a summary."""

import logging
import re
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from plyscope.core.errors import InputError
from plyscope.core.io.atomic import create_directory_atomically, require_unused_path
from plyscope.ct.analysis.acceptance import validate_limits
from plyscope.ct.analysis.result import BatchEntry
from plyscope.ct.bundle import ModelSource, load_model
from plyscope.ct.config import SegmentConfig
from plyscope.ct.reporting.batch_report import write_batch_summary
from plyscope.ct.workflows.segment import segment

_SUMMARY_DIRECTORY = "summary"
logger = logging.getLogger(__name__)


def segment_many(
    scans: Sequence[str | PathLike[str]],
    model: ModelSource,
    out: str | PathLike[str],
    config: SegmentConfig | None = None,
) -> list[BatchEntry]:
    """Inspect several scans, continuing after an invalid one.

    Each scan's directory is created atomically, so finished scans remain if the process is killed or the
    disk fills. ``summary/batch.csv`` and ``summary/batch.html`` are written last.

    Parameters
    ----------
    scans
        Files or directories of slices.
    model
        A loaded model, or the directory of its bundle.
    out
        A new or empty output directory.
    config
        The settings for all scans.

    Returns
    -------
    list of BatchEntry
        The result or the error of each scan, in order.

    Raises
    ------
    InputError
        If the model or a limit is invalid, or `out` is in use.
    """
    output_directory, config = Path(out), config or SegmentConfig()
    require_unused_path(output_directory)
    model = load_model(model)
    validate_limits(config, model.manifest.phases)
    entries, used_names = [], {_SUMMARY_DIRECTORY}
    for scan in map(Path, scans):
        entry = BatchEntry(scan=str(scan), directory=_choose_directory_name(scan, used_names))
        used_names.add(entry.directory.lower())
        try:
            entry.result = segment(scan, model, output_directory / entry.directory, config)
        except InputError as error:
            entry.error = str(error)
            logger.warning("%s", error)
        except OSError:
            logger.warning("Stopped at %s. The results of the scans before it are in %s.", scan, out)
            raise
        entries.append(entry)
    with create_directory_atomically(output_directory / _SUMMARY_DIRECTORY) as summary_directory:
        write_batch_summary(summary_directory, entries, model.manifest.phases[1:])
    return entries


def _choose_directory_name(scan: Path, used_names: set[str]) -> str:
    """Derive a name that is not in the lowercase `used_names`, since file systems may ignore case."""
    name = stem = re.sub(r"[^\w.-]", "_", scan.resolve().stem)[:80].lstrip(".") or "scan"
    suffix = 1
    while name.lower() in used_names:
        suffix += 1
        name = f"{stem}-{suffix}"
    return name
