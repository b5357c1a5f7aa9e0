"""Fitting of a model's domain-shift test to samples of its patches, with perturbations that it tolerates."""

import math

import numpy as np

from plyscope.ct.bundle import Model
from plyscope.ct.datasets.patch import Patch, tile_patch
from plyscope.ct.datasets.sampling import group_by_scan
from plyscope.ct.intensity.default_domain_shift import DEFAULT_DOMAIN_SHIFT_TEST
from plyscope.ct.intensity.domain_shift import DEVIATION_CLAUSES, DomainShiftTest
from plyscope.ct.intensity.sample_statistics import GROUP_COUNT
from plyscope.ct.intensity.transform import IntensityTransform
from plyscope.ct.segmentation.assessment import measure_deviations
from plyscope.ct.segmentation.intensity_calibration import calibrate_intensity
from plyscope.ct.segmentation.sampling import WINDOW_SIZE_PX
from plyscope.ct.training.perturbations import PERTURBATIONS, measure_tolerances
from plyscope.ct.training.preparation import PreparedDataset
from plyscope.ct.types import Array

_SAMPLE_PIXELS = GROUP_COUNT * WINDOW_SIZE_PX**2
_TOLERANCE_PIXELS = 4 * _SAMPLE_PIXELS
_TRAINING_SAMPLE_COUNT = 40
_HELD_OUT_SAMPLE_COUNT = 100
_MAX_LOG_SCALE = 0.1
# The weight of the default covariance. A dataset of a few scans understates the variation between scans.
_SHRINKAGE = 0.5


def fit_domain_shift_test(model: Model, data: PreparedDataset) -> DomainShiftTest:
    """Fit the covariance to the training patches, and calibrate the threshold on the control patches.

    Parameters
    ----------
    model
        The trained model. Its own test is not used.
    data
        The dataset that it was trained on.

    Returns
    -------
    DomainShiftTest
        The test; the default one if a split has too few pixels for a sample, or no texture.
    """
    if any(sum(patch.image.size for patch in split) < _SAMPLE_PIXELS for split in (data.train, data.control)):
        return DEFAULT_DOMAIN_SHIFT_TEST
    training, held_out = sample_deviations(model, data)
    if not (training.any() and held_out.any()):
        return DEFAULT_DOMAIN_SHIFT_TEST
    default_covariance = np.array(DEFAULT_DOMAIN_SHIFT_TEST.covariance)
    covariance = (1 - _SHRINKAGE) * training.T @ training / len(training) + _SHRINKAGE * default_covariance
    return DomainShiftTest.calibrate(covariance, held_out)


def sample_deviations(model: Model, data: PreparedDataset) -> tuple[Array, Array]:
    """Calibrate random samples of windows as if they were scans, and measure their deviations.

    Each sample has one of `PERTURBATIONS`, at a random strength up to the tolerated one.

    Parameters
    ----------
    model
        The trained model.
    data
        The dataset that it was trained on.

    Returns
    -------
    training, held_out
        (samples, deviations), from the training and from the control patches.
    """
    rng, statistics = np.random.default_rng(0), model.manifest.intensity.statistics
    train, control = (
        [tile for patch in split for tile in tile_patch(patch, WINDOW_SIZE_PX)]
        for split in (data.train, data.control)
    )
    tolerances = list(measure_tolerances(model, _draw_tiles(control, _TOLERANCE_PIXELS, rng)).items())

    def measure_samples(tiles: list[Patch], count: int) -> Array:
        scans = [scan_tiles for scan_tiles in group_by_scan(tiles) if len(scan_tiles) >= GROUP_COUNT] or [
            tiles
        ]
        rows = []
        for index in range(2 * count):
            name, tolerance = tolerances[index % len(tolerances)]
            sample = _draw_tiles(scans[rng.integers(len(scans))], _SAMPLE_PIXELS, rng)
            strength = rng.uniform(0, tolerance)
            images = [PERTURBATIONS[name](tile, statistics, strength, rng) for tile in sample]
            masks = [np.ones(image.shape, bool) for image in images]
            fit = calibrate_intensity(model, images, masks, initial_transform=IntensityTransform(0, 1))
            deviations = measure_deviations(model, images, fit)
            # A perturbation that misleads the calibration is not tolerated after all.
            if deviations is not None and abs(math.log(fit.transform.scale)) <= _MAX_LOG_SCALE:
                rows.append(deviations)
            if len(rows) == count:
                break
        return np.reshape(rows, (-1, len(DEVIATION_CLAUSES)))

    return measure_samples(train, _TRAINING_SAMPLE_COUNT), measure_samples(control, _HELD_OUT_SAMPLE_COUNT)


def _draw_tiles(tiles: list[Patch], pixel_count: int, rng: np.random.Generator) -> list[Patch]:
    """Draw tiles without replacement, until they have `pixel_count` pixels or none is left."""
    order = rng.permutation(len(tiles))
    count = np.searchsorted(np.cumsum([tiles[i].image.size for i in order]), pixel_count) + 1
    return [tiles[i] for i in order[:count]]
