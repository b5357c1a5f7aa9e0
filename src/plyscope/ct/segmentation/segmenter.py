"""Prediction of a scan's label slices on all cores."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from plyscope.core.execution.threads import map_in_order
from plyscope.ct.artifacts.base import LabeledSlice, SliceCheck, VoxelCounts
from plyscope.ct.artifacts.clipping import ClippingCheck
from plyscope.ct.artifacts.constant_regions import ConstantRegionCheck
from plyscope.ct.artifacts.correction import ArtifactCorrection
from plyscope.ct.artifacts.flicker import VOID_DEPTH_RANGE, FlickerCheck
from plyscope.ct.artifacts.inclusions import InclusionCheck
from plyscope.ct.artifacts.residuals import Residuals, compute_residuals
from plyscope.ct.artifacts.streaks import StreakCheck
from plyscope.ct.bundle import Model
from plyscope.ct.config import SegmentConfig
from plyscope.ct.findings import Finding
from plyscope.ct.phases import is_porous, is_void
from plyscope.ct.segmentation.calibration import Calibration, calibrate_specimen
from plyscope.ct.specimen.detection import detect_specimen
from plyscope.ct.specimen.levels import IntensityLevels
from plyscope.ct.specimen.outline import extend_core_values
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, Mask
from plyscope.ct.volume import Scan

# The network's input is the specimen's bounding box with a margin, rounded out to multiples of this size, so
# that the crop rarely changes from slice to slice.
_CROP_ALIGNMENT_PX = 32
_CROP_MARGIN_PX = 16
_MAX_AIR_DENSITY = 0.12  # above the level of voids, as a fraction of the contrast
_MAX_PENDING_PIXELS = 32_000_000


class Segmenter:
    """An iterable of each slice's (rows, columns) intensities and labels, in order of z.

    The constructor detects the specimen, and calibrates the scan to the model from a sample of windows.
    Iteration also checks each slice for artifacts.

    Parameters
    ----------
    scan
        The scan.
    model
        The model.
    config
        The settings that define the specimen's extent.

    Attributes
    ----------
    specimen
        The detected or configured specimen.
    calibration
        The intensity transform and the zoom.
    """

    def __init__(self, scan: Scan, model: Model, config: SegmentConfig) -> None:
        self.scan, self.model = scan, model
        self._prepare_scan(config)
        if levels := self._revise_levels():
            self._prepare_scan(config, levels)
        self._porous_lookup = np.zeros(256, bool)
        self._porous_lookup[: len(model.manifest.phases)] = list(map(is_porous, model.manifest.phases))
        self._checks = self._create_checks(config)
        self._counts = VoxelCounts(np.zeros(len(scan)), np.zeros(len(scan)))
        self._is_checked = np.zeros(len(scan), bool)
        self._slice_findings: list[Finding] | None = None

    def __iter__(self) -> Iterator[tuple[Array, Labels]]:
        _, row_count, column_count = self.scan.shape
        max_pending = max(_MAX_PENDING_PIXELS // (row_count * column_count), 1)
        return map_in_order(self._segment_slice, len(self.scan), max_pending)

    @property
    def notes(self) -> list[str]:
        """The corrections that were applied for the network. Complete after the last slice."""
        return [*self.calibration.notes, *self._correction.notes]

    @property
    def findings(self) -> list[Finding]:
        """What bears on the verdict besides the labels. Complete after the last slice."""
        if self._slice_findings is None and self._is_checked.all():
            self._slice_findings = [
                finding for check in self._checks for finding in check.compute_findings(self._counts)
            ]
        return [*(self._slice_findings or []), *self.calibration.findings, *self.specimen.findings]

    def _prepare_scan(self, config: SegmentConfig, levels: IntensityLevels | None = None) -> None:
        self.specimen = detect_specimen(self.scan, config, levels)
        self._correction = ArtifactCorrection(
            self.scan, self.specimen, self.model.manifest.intensity.statistics
        )
        if self._correction.is_strong:
            self.specimen = detect_specimen(self._correction.create_corrected_scan(), config, levels)
            self._correction.specimen = self.specimen
        calibration_scan = self._correction.create_calibration_scan()
        self.calibration: Calibration = calibrate_specimen(
            calibration_scan, self.specimen, self.model, config
        )

    def _revise_levels(self) -> IntensityLevels | None:
        """Return the calibrated levels if the detection took a dry zone or cupping for air, else None."""
        levels, transform, manifest = self.specimen.levels, self.calibration.transform, self.model.manifest
        if not (
            levels
            and levels.is_air_measured
            and is_void(manifest.phases[manifest.intensity.anchors.contrast])
        ):
            return None
        void_intensity = transform.offset - transform.scale
        if levels.air < void_intensity + _MAX_AIR_DENSITY * transform.scale:
            return None
        return replace(levels, air=void_intensity, material=transform.offset)

    def _create_checks(self, config: SegmentConfig) -> list[SliceCheck]:
        transform, correction = self.calibration.transform, self._correction
        level = correction.reference.material.level if correction.reference else transform.offset
        return [
            ConstantRegionCheck(
                self.scan.shape, config, transform.offset - VOID_DEPTH_RANGE[0] * transform.scale
            ),
            ClippingCheck(transform, correction.texture_contrast),
            InclusionCheck(
                transform,
                self.model.manifest.intensity.statistics,
                level,
                correction.noise,
                correction.texture_contrast,
            ),
            FlickerCheck(correction.changes, transform.scale),
            StreakCheck(len(self.scan), self._read_residuals),
        ]

    def _correct_slice(self, z: int, image: Array) -> tuple[Array, Mask | None]:
        corrected, mask = self._correction.correct_slice(z, image)
        return self.calibration.correct_cupping(corrected), mask

    def _read_residuals(self, z: int) -> Residuals:
        corrected, mask = self._correct_slice(z, self.scan[z])
        offset, scale = self.calibration.transform.offset, self.calibration.transform.scale
        return compute_residuals(corrected, mask, offset, scale, borders_air=self.specimen.borders_air)

    def _segment_slice(self, z: int) -> tuple[Array, Labels]:
        image = self.scan[z]
        corrected, mask = self._correct_slice(z, image)
        if mask is None:
            labels = self.calibration.predict_labels(
                self.calibration.transform(corrected), self.model.cutoffs
            )
        else:
            labels = np.full(image.shape, OUTSIDE_LABEL, np.uint8)
            if mask.any():
                crop = _compute_crop(mask)
                labels[crop] = self._predict_masked_labels(corrected[crop], np.ascontiguousarray(mask[crop]))
        self._check_slice(LabeledSlice(z, image, corrected, labels, self._porous_lookup))
        return image, labels

    def _predict_masked_labels(self, image: Array, mask: Mask) -> Labels:
        normalized = self.calibration.transform(image)
        if self.specimen.borders_air:
            # The network would classify the air as one large void, so it is replaced with material.
            extend_core_values(normalized, mask)
        labels = self.calibration.predict_labels(normalized, self.model.cutoffs)
        return labels | ~mask * np.uint8(OUTSIDE_LABEL)

    def _check_slice(self, labeled: LabeledSlice) -> None:
        self._counts.specimen[labeled.z] = labeled.sample_stride * len(labeled.sample_indices)
        self._counts.porous[labeled.z] = labeled.sample_stride * np.count_nonzero(labeled.is_sample_porous)
        for check in self._checks:
            check.add_slice(labeled)
        self._is_checked[labeled.z] = True


def _compute_crop(mask: Mask) -> tuple[slice, ...]:
    bounds = (np.flatnonzero(mask.any(axis=axis))[[0, -1]] for axis in (1, 0))
    return tuple(
        slice(
            max(first - _CROP_MARGIN_PX, 0) // _CROP_ALIGNMENT_PX * _CROP_ALIGNMENT_PX,
            -(-(last + _CROP_MARGIN_PX) // _CROP_ALIGNMENT_PX) * _CROP_ALIGNMENT_PX,
        )
        for first, last in bounds
    )
