"""The ways in which a scan can be worse than the training patches, and how much of each a model tolerates."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from plyscope.ct.bundle import Model
from plyscope.ct.datasets.patch import Patch
from plyscope.ct.imaging.filters import smooth_image
from plyscope.ct.intensity.statistics import IntensityStatistics
from plyscope.ct.metrics.confusion import compute_confusion_matrix, compute_phase_scores
from plyscope.ct.metrics.error_model import ErrorModel
from plyscope.ct.types import OUTSIDE_LABEL, Array

type Perturbation = Callable[[Patch, IntensityStatistics, float, np.random.Generator], Array]

MAX_MCC_LOSS = 0.01
_BISECTION_STEPS = 5
_MAX_ERROR_RATIO = 0.5  # to the model's own error, which then grows by an eighth


def _add_noise(
    correlation_px: float,
    patch: Patch,
    training: IntensityStatistics,
    strength: float,
    rng: np.random.Generator,
) -> Array:
    noise = smooth_image(rng.standard_normal(patch.image.shape, np.float32), correlation_px)
    amplitude = 2 * strength * float(np.linalg.norm(training.bands or 0))
    return np.asarray(patch.image + noise * (amplitude / (noise.std() or 1)))


def _blur_edges(
    patch: Patch, training: IntensityStatistics, strength: float, rng: np.random.Generator
) -> Array:
    """Blur the phases but not the noise, which a scanner adds after its blur."""
    levels = np.zeros(OUTSIDE_LABEL + 1, np.float32)
    levels[: len(training.levels)] = [level or 0 for level in training.levels]
    phases = smooth_image(levels[patch.labels], training.edge_blur.sigma_px if training.edge_blur else 1)
    return np.asarray(patch.image - phases + smooth_image(phases, 1.5 * strength))


def _smooth_all(
    patch: Patch, training: IntensityStatistics, strength: float, rng: np.random.Generator
) -> Array:
    """Blur the noise too, as a softer reconstruction filter does."""
    return smooth_image(patch.image, strength)


def _add_shading(
    patch: Patch, training: IntensityStatistics, strength: float, rng: np.random.Generator
) -> Array:
    """Darken one half and brighten the other, as cupping does to the center and the corners of a slice."""
    ramp = np.clip(np.linspace(-4, 4, patch.image.shape[1], dtype=np.float32), -1, 1)
    return np.asarray(patch.image + 0.3 * strength * ramp)


# Each takes a normalized patch and a strength from 0 to 1, and returns the perturbed image.
PERTURBATIONS: dict[str, Perturbation] = {
    "white noise": partial(_add_noise, 0.0),
    "correlated noise": partial(_add_noise, 0.6),
    "blur": _blur_edges,
    "smoothing": _smooth_all,
    "shading": _add_shading,
}


def measure_tolerances(model: Model, tiles: Sequence[Patch]) -> dict[str, float]:
    """Find the strongest tolerated perturbation of each kind, by bisection.

    A perturbation is tolerated if no phase loses over `MAX_MCC_LOSS`, and if it changes the tiles' fractions
    by much less than the errors that the model has anyway. MCC alone would miss false voids in sound tiles.

    Parameters
    ----------
    model
        The model, with its error models.
    tiles
        Normalized held-out tiles.

    Returns
    -------
    dict
        The tolerated strength of each of `PERTURBATIONS`, from 0 to 1.
    """
    manifest, phases = model.manifest, model.manifest.phases

    def score_images(images: Sequence[Array]) -> tuple[Array, Array]:
        """Return each phase's MCC, and the (tiles, phases) predicted percentages."""
        predictions = (model.predictor.predict_labels(image, model.cutoffs) for image in images)
        counts = np.array(
            [
                compute_confusion_matrix(tile.labels, labels, len(phases))
                for tile, labels in zip(tiles, predictions, strict=True)
            ]
        )
        mcc = [score.mcc or 0 for score in compute_phase_scores(counts.sum(0), phases).values()]
        return np.array(mcc), 100 * counts.sum(1) / counts.sum((1, 2))[:, None]

    original_mcc, original_percent = score_images([tile.image for tile in tiles])

    def is_tolerated(perturb: Perturbation, strength: float) -> bool:
        rng, training = np.random.default_rng(0), manifest.intensity.statistics
        mcc, percent = score_images([perturb(tile, training, strength, rng) for tile in tiles])
        changes = {
            name: ErrorModel.fit(original_percent[:, label].tolist(), percent[:, label].tolist(), 1)
            for label, name in enumerate(phases[1:], 1)
        }
        return bool((original_mcc - mcc <= MAX_MCC_LOSS).all()) and all(
            change.rms_error <= _MAX_ERROR_RATIO * manifest.error_models[name].rms_error
            for name, change in changes.items()
        )

    tolerances = dict.fromkeys(PERTURBATIONS, 0.0)
    for name, perturb in PERTURBATIONS.items():
        for step in range(1, _BISECTION_STEPS + 1):
            if is_tolerated(perturb, tolerances[name] + 0.5**step):
                tolerances[name] += 0.5**step
    return tolerances
