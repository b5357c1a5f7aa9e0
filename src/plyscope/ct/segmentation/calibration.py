"""Calibration of a scan's intensities and pixel size to those of a model's training data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.bundle import Model
from plyscope.ct.config import SegmentConfig
from plyscope.ct.datasets.patch import Patch
from plyscope.ct.datasets.sampling import group_by_scan, subsample_patches
from plyscope.ct.findings import Finding, create_domain_shift_finding
from plyscope.ct.imaging.resampling import resize_image
from plyscope.ct.inference.predictor import Predictor
from plyscope.ct.inference.thresholding import apply_cutoffs
from plyscope.ct.intensity.domain_shift import is_more_likely
from plyscope.ct.intensity.transform import IntensityTransform
from plyscope.ct.metrics.error_model import ErrorModel
from plyscope.ct.segmentation.assessment import (
    add_calibration_error,
    detect_domain_shift,
    detect_inversion,
    measure_deviations,
)
from plyscope.ct.segmentation.cupping import CuppingCorrection, fit_cupping_correction
from plyscope.ct.segmentation.intensity_calibration import IntensityFit, calibrate_intensity, measure_images
from plyscope.ct.segmentation.pixel_size import (
    NO_ZOOM,
    Zoom,
    choose_zoom,
    create_assumption_finding,
    zoom_image,
)
from plyscope.ct.segmentation.sampling import SampleWindow, sample_windows
from plyscope.ct.specimen.detection import Specimen, detect_specimen
from plyscope.ct.types import Array, Labels, Mask
from plyscope.ct.volume import Scan

_NO_SELECTION = {"box": None, "mask": None, "margin": None, "margin_voxels": 0}
# A selected part is of another material than the whole scan if their reference levels differ by more than the
# training patches' nonuniformity plus this.
_LEVEL_MARGIN = 0.03


@dataclass(frozen=True)
class Calibration:
    """A predictor that is adapted to one scan.

    Attributes
    ----------
    predictor
        The model's predictor.
    transform
        Maps the scan's intensities to normalized ones.
    zoom
        The (y, x) resampling factors from the scan's pixels to the model's.
    findings
        The ways in which the inspected part differs from the training data, and what was assumed.
    error_models
        The errors to expect in this scan's fractions, by phase name. They include the calibration's.
    notes
        The corrections that are applied for the network, as sentences.
    cupping_correction
        The correction that precedes `transform`, or None.
    """

    predictor: Predictor
    transform: IntensityTransform
    zoom: Zoom
    findings: list[Finding]
    error_models: dict[str, ErrorModel]
    notes: list[str]
    cupping_correction: CuppingCorrection | None = None

    def correct_cupping(self, image: Array, window: tuple[slice, ...] = ()) -> Array:
        """Apply the scan's cupping correction, if it has one.

        Parameters
        ----------
        image
            The (rows, columns) intensities of a slice, or of a part of one.
        window
            The position of that part in the slice.

        Returns
        -------
        numpy.ndarray
            The corrected intensities, or `image` itself.
        """
        return image if self.cupping_correction is None else self.cupping_correction(image, window)

    def predict_logits(self, image: Array) -> Array:
        """Normalize an image, and predict its logits.

        Parameters
        ----------
        image
            (rows, columns) intensities, on the scan's scale and pixel grid.

        Returns
        -------
        numpy.ndarray
            (rows, columns, phases) logits on the same grid.
        """
        return self._predict_resampled_logits(self.transform(image))

    def predict_labels(self, normalized: Array, cutoffs: Sequence[float]) -> Labels:
        """Predict the labels of an image that is already normalized.

        Parameters
        ----------
        normalized
            The (rows, columns) output of `transform`, on the scan's pixel grid.
        cutoffs
            The probability cutoff of each phase but the background.

        Returns
        -------
        numpy.ndarray
            (rows, columns) labels.
        """
        if self.zoom == NO_ZOOM:
            return self.predictor.predict_labels(normalized, cutoffs)
        return apply_cutoffs(self._predict_resampled_logits(normalized), cutoffs)

    def _predict_resampled_logits(self, normalized: Array) -> Array:
        return resize_image(
            self.predictor.predict_logits(zoom_image(normalized, self.zoom)), normalized.shape
        )


@dataclass(frozen=True)
class _CalibratedSample:
    """Sample windows at the model's pixel size, with the corrections that apply to them."""

    images: list[Array]
    masks: list[Mask]
    cupping: CuppingCorrection | None
    fit: IntensityFit
    score: float
    findings: list[Finding]


def calibrate_specimen(scan: Scan, specimen: Specimen, model: Model, config: SegmentConfig) -> Calibration:
    """Calibrate a scan to a model, from a sample of windows.

    A box, a mask or a margin does not change the transform, so a voxel's label does not depend on them. The
    exception is a scan whose other parts, such as a holder, spoil the calibration of the whole.

    Parameters
    ----------
    scan
        The scan.
    specimen
        The part that is inspected. The findings and the error models describe this part.
    model
        The model.
    config
        The settings from which `specimen` was determined.

    Returns
    -------
    Calibration
        The adapted predictor.
    """
    zoom, findings = choose_zoom(scan.voxel_size, model.manifest.pixel_size_um)
    windows, notes = sample_windows(scan, specimen), []
    calibrate_part = partial(_calibrate_windows, scan, windows, specimen.air_intensity, model, zoom)
    if (whole_config := config.model_copy(update=_NO_SELECTION)) == config:
        sample = calibrate_part()
    else:
        whole = _calibrate_whole_scan(scan, model, whole_config, zoom)
        sample = (
            _transfer_calibration(whole, windows, calibrate_part, model, zoom) if whole else calibrate_part()
        )
        if whole is None or sample.fit.transform != whole.fit.transform:
            notes.append("The intensities were calibrated on the selected part, since the rest is unlike it.")
    findings = findings or list(sample.findings)
    if scan.voxel_size is None or model.manifest.pixel_size_um is None:
        findings.append(create_assumption_finding(model.manifest, sample.fit.labels))
    if model.manifest.pixel_size_um and zoom != NO_ZOOM:
        notes.append(
            f"The slices were resampled to {model.manifest.pixel_size_um[1]:.4g} µm for the network."
        )
    if sample.cupping:
        notes.append(f"Cupping of {np.ptp(sample.cupping.gain):.1%} was corrected for the network.")
    error_models = add_calibration_error(model, sample.images, sample.masks, sample.fit)
    transform = sample.fit.transform
    return Calibration(model.predictor, transform, zoom, findings, error_models, notes, sample.cupping)


def predict_patch_logits(model: Model, patches: Sequence[Patch]) -> list[Array]:
    """Predict logits as ``ct segment`` would: each scan is calibrated without using its annotations.

    Parameters
    ----------
    model
        The model.
    patches
        Patches of one or more scans, with their original intensities.

    Returns
    -------
    list of numpy.ndarray
        The (rows, columns, phases) logits of each patch, in order.
    """
    logits: dict[Patch, Array] = {}
    for scan_patches in group_by_scan(patches):
        zoom, _ = choose_zoom(scan_patches[0].voxel_size, model.manifest.pixel_size_um)
        images = [zoom_image(patch.image, zoom) for patch in subsample_patches(scan_patches)]
        fit = calibrate_intensity(model, images, [np.ones(image.shape, bool) for image in images])
        calibration = Calibration(model.predictor, fit.transform, zoom, [], {}, [])
        logits |= {patch: calibration.predict_logits(patch.image) for patch in scan_patches}
    return [logits[patch] for patch in patches]


def _calibrate_windows(
    scan: Scan, windows: list[SampleWindow], air_intensity: float | None, model: Model, zoom: Zoom
) -> _CalibratedSample:
    cupping = fit_cupping_correction(windows, scan.shape[1:], model.manifest.intensity)
    images, masks = _prepare_windows(windows, cupping, zoom)
    fit = calibrate_intensity(model, images, masks, air_intensity)
    deviations = measure_deviations(model, images, fit, resampled=zoom != NO_ZOOM)
    score = model.manifest.domain_shift.compute_score(deviations)
    findings = detect_domain_shift(model, deviations, fit.labels) or detect_inversion(
        model, images, masks, score, resampled=zoom != NO_ZOOM
    )
    return _CalibratedSample(images, masks, cupping, fit, score, findings)


def _calibrate_whole_scan(
    scan: Scan, model: Model, config: SegmentConfig, zoom: Zoom
) -> _CalibratedSample | None:
    """Calibrate on the detected specimen; None if there is none, or if it is out of distribution."""
    try:
        specimen = detect_specimen(scan, config)
        windows = sample_windows(scan, specimen)
    except InputError:
        return None
    whole = _calibrate_windows(scan, windows, specimen.air_intensity, model, zoom)
    return None if any(finding.is_unbounded for finding in whole.findings) else whole


def _transfer_calibration(
    whole: _CalibratedSample,
    windows: list[SampleWindow],
    calibrate_part: Callable[[], _CalibratedSample],
    model: Model,
    zoom: Zoom,
) -> _CalibratedSample:
    """Apply the whole scan's calibration to the `windows` of a part, unless it describes another material."""
    reference = model.manifest.intensity
    images, masks = _prepare_windows(windows, whole.cupping, zoom)
    labels, sample = measure_images(model, images, masks, whole.fit.transform)
    fit = replace(whole.fit, labels=labels, statistics=sample.median)
    transferred = replace(whole, images=images, masks=masks, fit=fit)
    level = sample.median.levels[reference.anchors.reference]
    deviations = measure_deviations(model, images, fit, resampled=zoom != NO_ZOOM)
    is_level_equal = level is not None and abs(level) <= reference.statistics.nonuniformity + _LEVEL_MARGIN
    if deviations is not None and is_level_equal:
        return replace(transferred, findings=detect_domain_shift(model, deviations, labels))
    # Either the part lies inside a defect, or the rest is a holder. The likelier texture is the material's.
    part, is_brighter = calibrate_part(), level is not None and level > 0
    if is_brighter or is_more_likely(part.score, whole.score):
        return part
    if is_more_likely(whole.score, part.score):
        return transferred
    clause = "the selected part is darker than the rest, so either it is a defect or the rest is a holder"
    return replace(transferred, findings=[create_domain_shift_finding([clause])])


def _prepare_windows(
    windows: list[SampleWindow], cupping: CuppingCorrection | None, zoom: Zoom
) -> tuple[list[Array], list[Mask]]:
    images = (cupping(window.image, window.index) if cupping else window.image for window in windows)
    masks = [zoom_image(window.mask, zoom) > 0.5 for window in windows]
    return [zoom_image(image, zoom) for image in images], masks
