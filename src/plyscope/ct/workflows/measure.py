"""``ct measure``: particle analysis and a verdict for labels from any source."""

from os import PathLike
from pathlib import Path

from plyscope.core.io.atomic import create_directory_atomically, require_unused_path
from plyscope.ct.analysis.acceptance import validate_limits
from plyscope.ct.analysis.label_mapping import infer_label_mapping, read_label_values
from plyscope.ct.analysis.result import ScanResult
from plyscope.ct.config import MeasureConfig
from plyscope.ct.io.registry import ScanSource, open_scan
from plyscope.ct.workflows.measurement import Measurement


def measure(labels: ScanSource, out: str | PathLike[str], config: MeasureConfig | None = None) -> ScanResult:
    """Measure a label volume, and write ``particles.csv``, ``report.html`` and ``result.json``.

    Parameters
    ----------
    labels
        A file, a directory of slices or an array. It is the ``labels.tif`` of `segment`, a binary volume
        whose foreground is void, or has 0 for background, 1 for void, 2 for dry and 255 outside the specimen.
    out
        A new or empty output directory, which is created atomically.
    config
        The read options and the limits.

    Returns
    -------
    ScanResult
        The content of ``result.json``.

    Raises
    ------
    InputError
        If the volume does not hold labels, a limit is invalid, or `out` is in use.
    """
    config = config or MeasureConfig()
    require_unused_path(Path(out))
    volume = open_scan(labels, config)
    provenance, lookup_table = infer_label_mapping(volume)
    validate_limits(config, provenance.phases)
    measurement = Measurement(volume, provenance, config)
    slices = ((None, lookup_table.take(read_label_values(volume, z))) for z in range(len(volume)))
    with create_directory_atomically(Path(out)) as output_directory:
        for _ in measurement.accumulate_slices(slices):
            pass
        return measurement.write_results(output_directory)
