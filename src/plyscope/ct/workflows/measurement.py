"""The steps from label slices to the output files, which `segment` and `measure` share."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import numpy as np

import plyscope
from plyscope.core.errors import InputError
from plyscope.core.io.hashing import hash_file, hash_files, hash_json
from plyscope.core.progress import track_progress
from plyscope.ct.analysis.acceptance import apply_limits, compute_scan_verdict, compute_void_volume_error
from plyscope.ct.analysis.accumulators import AccumulatorGroup, VolumeLayout
from plyscope.ct.analysis.axis_profiles import AxisProfiles
from plyscope.ct.analysis.fractions import summarize_phases, summarize_pieces, summarize_porosity
from plyscope.ct.analysis.particles import Particles
from plyscope.ct.analysis.provenance import Provenance
from plyscope.ct.analysis.result import RESULT_FILENAME, ScanResult
from plyscope.ct.config import MeasureConfig, SegmentConfig
from plyscope.ct.findings import OUT_OF_DISTRIBUTION_CODE
from plyscope.ct.reporting.finding_pictures import render_finding_pictures
from plyscope.ct.reporting.scan_report import write_scan_report
from plyscope.ct.specimen.detection import Specimen
from plyscope.ct.types import Array, Labels
from plyscope.ct.volume import Scan, get_complete_voxel_size


class Measurement:
    """One pass over the labels of a scan: call `accumulate_slices`, and then `write_results`.

    Parameters
    ----------
    scan
        The input. Hashing it starts at once, in a background thread.
    provenance
        The origin of the labels. Its findings may be updated until `write_results` is called.
    config
        The limits and the report's metadata.
    """

    def __init__(self, scan: Scan, provenance: Provenance, config: MeasureConfig) -> None:
        self._scan, self._provenance, self._config = scan, provenance, config
        self._spacing_um = get_complete_voxel_size(scan.voxel_size)
        self._accumulators = AccumulatorGroup(
            VolumeLayout(scan.shape, self._spacing_um or (1.0, 1.0, 1.0), provenance.phases)
        )
        # Unlike concurrent.futures, this pool has a daemon thread, so an error need not wait for the hash.
        self._hash_pool = ThreadPool(1)
        self._input_hash = self._hash_pool.apply_async(_hash_scan, [scan])
        self._hash_pool.close()

    def accumulate_slices(self, slices: Iterable[tuple[Array | None, Labels]]) -> Iterator[Labels]:
        """Pass each slice to the accumulators, and report the progress.

        Parameters
        ----------
        slices
            For each slice in order, its (rows, columns) intensities or None, and its labels.

        Yields
        ------
        numpy.ndarray
            The labels, so that the caller can write them in the same pass.
        """
        with track_progress("Inspecting", len(self._scan), "slice") as advance:
            for image, labels in slices:
                self._accumulators.add_slice(labels, image)
                advance(1)
                yield labels

    def write_results(
        self,
        output_directory: Path,
        *,
        backend: str | None = None,
        notes: Sequence[str] = (),
        specimen: Specimen | None = None,
    ) -> ScanResult:
        """Compute the verdict, and write ``particles.csv``, ``report.html`` and ``result.json``.

        Parameters
        ----------
        output_directory
            An existing directory.
        backend
            The name of the inference backend, if the labels were predicted in this pass.
        notes
            Additional notes for the result.
        specimen
            The detected specimen, if the scan has intensities. The report then pictures the findings.

        Returns
        -------
        ScanResult
            The content of ``result.json``.

        Raises
        ------
        InputError
            If the input or the mask has changed since it was opened, or all voxels are outside the specimen.
        """
        pictures = (
            render_finding_pictures(self._scan, specimen, self._provenance.findings) if specimen else {}
        )
        result = self._build_result(backend, notes)
        particles = self._accumulators.get_result(Particles)
        particles.write_csv(output_directory / "particles.csv", self._provenance.phases, result.length_unit)
        write_scan_report(
            output_directory / "report.html",
            result,
            self._accumulators,
            pictures,
            specimen.ambiguous_cells if specimen else None,
        )
        (output_directory / RESULT_FILENAME).write_text(
            result.model_dump_json(indent=1) + "\n", encoding="utf-8"
        )
        return result

    def _build_result(self, backend: str | None, notes: Sequence[str]) -> ScanResult:
        scan, provenance, config = self._scan, self._provenance, self._config
        settings = config.model_dump(mode="json", exclude={"part", "batch", "operator"})
        try:
            hashes = self._collect_hashes(settings)
        finally:  # hashing is the last read, and a change takes priority over the errors that it causes
            scan.snapshot.require_unchanged()
        profiles = self._accumulators.get_result(AxisProfiles)
        specimen_voxels = int(profiles.phase_totals.sum())
        if not specimen_voxels:
            raise InputError(
                "has no specimen voxels", scan.source, "Define the specimen with --box or --mask"
            )
        phases = summarize_phases(profiles, self._accumulators.get_result(Particles), provenance)
        porosity = summarize_porosity(profiles, provenance, config.max_porosity)
        pieces = summarize_pieces(provenance)
        checks = apply_limits(
            config,
            porosity,
            phases,
            scan.voxel_size,
            pieces=pieces,
            are_pieces_stated=provenance.are_pieces_stated,
            void_volume_error=compute_void_volume_error(provenance.findings, specimen_voxels),
        )
        slice_count = np.count_nonzero(profiles.counts[0].any(axis=1))
        verdict, reasons = compute_scan_verdict(checks, provenance, int(slice_count))
        return ScanResult(
            plyscope_version=plyscope.__version__,
            source=Path(scan.source or "").name.encode(errors="replace").decode(),
            verdict=verdict,
            reasons=[reason.message for reason in reasons],
            reason_codes=[reason.code for reason in reasons],
            notes=[*self._collect_notes(), *notes],
            shape=scan.shape,
            voxel_size_um=scan.voxel_size,
            length_unit="um" if self._spacing_um else "voxel",
            specimen=provenance.specimen_method,
            specimen_voxels=specimen_voxels,
            phases=phases,
            pieces=pieces,
            checks=checks,
            findings=provenance.findings,
            unfamiliar=any(finding.code == OUT_OF_DISTRIBUTION_CODE for finding in provenance.findings),
            part=config.part,
            batch=config.batch,
            operator=config.operator,
            date=datetime.now().astimezone().isoformat(timespec="seconds"),
            model=provenance.model,
            backend=backend,
            settings=settings,
            hashes=hashes,
            porosity=porosity,
        )

    def _collect_hashes(self, settings: dict[str, Any]) -> dict[str, str]:
        hashes = {"input": self._input_hash.get(), "settings": hash_json(settings)}
        if self._provenance.model:
            hashes["model"] = self._provenance.model.hash
        if isinstance(self._config, SegmentConfig) and self._config.mask and self._config.mask.is_file():
            hashes["mask"] = hash_file(self._config.mask)
        return hashes

    def _collect_notes(self) -> list[str]:
        notes = []
        if self._scan.voxel_size is None:
            notes.append("The scan has no voxel size, so sizes are in voxels.")
        elif self._scan.voxel_size[0] is None:
            notes.append("The scan has a pixel size but no slice spacing, so sizes are in voxels.")
        if len(self._scan) == 1:
            notes.append("The scan has one slice, so its particles are sections, one voxel thick.")
        if not self._provenance.error_models:
            notes.append("The labels are taken as exact, so the fractions have no interval.")
        return notes


def _hash_scan(scan: Scan) -> str:
    """Hash the scan's files or, for an array, its shape, data type and voxels."""
    if scan.files:
        return hash_files(scan.files)
    digest = hashlib.sha256(f"{scan.shape}{scan.dtype}".encode())
    for image in scan:
        digest.update(np.ascontiguousarray(image).data)
    return digest.hexdigest()
