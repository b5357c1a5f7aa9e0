"""``ct segment``: label a scan, measure it and give a verdict."""

from os import PathLike
from pathlib import Path

from plyscope.core.io.atomic import create_directory_atomically, require_unused_path
from plyscope.ct.analysis.acceptance import validate_limits
from plyscope.ct.analysis.partial_volume import PartialVolumeCounter
from plyscope.ct.analysis.piece_counts import PieceCounter
from plyscope.ct.analysis.provenance import Provenance
from plyscope.ct.analysis.result import ScanResult
from plyscope.ct.bundle import ModelSource, load_model
from plyscope.ct.config import SegmentConfig
from plyscope.ct.io.registry import ScanSource, open_scan
from plyscope.ct.io.writers import replace_tiff_info, write_tiff_stack
from plyscope.ct.segmentation.segmenter import Segmenter
from plyscope.ct.workflows.measurement import Measurement

_HEADER_RESERVE = 32_768  # characters, for the findings and the pieces, which are known after the last slice


def segment(
    scan: ScanSource, model: ModelSource, out: str | PathLike[str], config: SegmentConfig | None = None
) -> ScanResult:
    """Inspect a scan, and write ``labels.tif``, ``particles.csv``, ``report.html`` and ``result.json``.

    Parameters
    ----------
    scan
        A file, a directory of slices, or a (slices, rows, columns) or (rows, columns) array.
    model
        A loaded model, or the directory of its bundle.
    out
        A new or empty output directory, which is created atomically.
    config
        The read options, the specimen's extent and the limits.

    Returns
    -------
    ScanResult
        The content of ``result.json``.

    Raises
    ------
    InputError
        If the scan, the model or a limit is invalid, or `out` is in use.
    """
    config = config or SegmentConfig()
    require_unused_path(Path(out))
    volume, model = open_scan(scan, config), load_model(model)
    manifest = model.manifest
    validate_limits(config, manifest.phases)
    segmenter = Segmenter(volume, model, config)
    specimen = segmenter.specimen
    provenance = Provenance(
        phases=manifest.phases,
        model=manifest.identity,
        error_models=segmenter.calibration.error_models,
        synthetic_scan=volume.synthetic,
        specimen_method=specimen.method,
        are_pieces_stated=specimen.piece_count == config.pieces,
        rim_fraction=specimen.rim_fraction,
    )
    measurement = Measurement(volume, provenance, config)
    piece_counter = PieceCounter(specimen.piece_indices, specimen.piece_count, len(manifest.phases))
    partial_volume_counter = PartialVolumeCounter(manifest.phases, segmenter.calibration.transform)
    with create_directory_atomically(Path(out)) as output_directory:
        labels_path = output_directory / "labels.tif"
        header = provenance.format_header() + " " * _HEADER_RESERVE
        slices = map(partial_volume_counter.add_slice, segmenter)
        labels = map(piece_counter.add_slice, measurement.accumulate_slices(slices))
        write_tiff_stack(labels_path, labels, volume.shape, volume.voxel_size, header)
        provenance.findings = [*segmenter.findings, *partial_volume_counter.compute_findings()]
        provenance.pieces = piece_counter.compute_result()
        replace_tiff_info(labels_path, header, provenance.format_header())
        return measurement.write_results(
            output_directory, backend=model.predictor.backend_name, notes=segmenter.notes, specimen=specimen
        )
