"""Estimation of the porosity that streaks and uncorrected rings can explain."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from plyscope.ct.artifacts.bands import MAX_EXCESS_DEPTH, measure_ring_depth, measure_streak_depth
from plyscope.ct.artifacts.base import LabeledSlice, VoxelCounts
from plyscope.ct.artifacts.residuals import Residuals
from plyscope.ct.findings import MAX_LOCATIONS, Finding, VoxelBox
from plyscope.ct.types import Array

_DRAW_COUNT = 12
_PILOT_PIXELS_PER_DRAW, _PIXELS_PER_DRAW = 4, 20
_STORED_PIXEL_COUNT = 80
_TRIAL_CIRCLE_COUNT = 150
_MIN_FRACTION, _MIN_EFFECT_PERCENT = 0.1, 0.25  # of the porosity, and of the specimen


@dataclass(frozen=True)
class _TestedPixel:
    """A porous voxel that stands for the fraction `weight` of the porosity.

    `depth` is that of the darkest 3 × 3 pixels nearby. `band_depth` is that of the artifact that explains the
    voxel, or 0; `is_ring` tells whether it is a ring.
    """

    position: tuple[int, int, int]
    weight: float
    depth: float
    band_depth: float
    is_ring: bool


class StreakCheck:
    """Tests a sample of the porous voxels of all slices for whether they lie in a streak or a ring.

    Slices are drawn in proportion to their porous voxels, so that an artifact is found if it adds much
    porosity, however few slices it is in. Only the drawn slices and their neighbours are read again.

    Parameters
    ----------
    slice_count
        The number of slices.
    read_residuals
        Returns the residuals of the corrected slice at an index.
    """

    def __init__(self, slice_count: int, read_residuals: Callable[[int], Residuals]) -> None:
        self._read_residuals = read_residuals
        self._max_pixel_count = max(_PIXELS_PER_DRAW * _DRAW_COUNT // slice_count, _STORED_PIXEL_COUNT)
        self._pixels: dict[int, Array] = {}

    def add_slice(self, labeled: LabeledSlice) -> None:
        """Record evenly spaced flat indices of the slice's porous pixels."""
        indices = labeled.sample_indices[labeled.is_sample_porous]
        self._pixels[labeled.z] = _select_evenly(indices, self._max_pixel_count).astype(np.uint32)

    def compute_findings(self, counts: VoxelCounts) -> list[Finding]:
        """Return one ``streak_artifacts`` or ``ring_artifacts`` finding, whichever explains more; or none."""
        porosity_percent = counts.convert_to_percent(counts.porous.sum())
        if porosity_percent < _MIN_EFFECT_PERCENT:
            return []
        if not any(pixel.band_depth for pixel in self._test_pixels(counts.porous, is_pilot=True)):
            return []
        pixels = list(self._test_pixels(counts.porous, is_pilot=False))
        explained = [pixel for pixel in pixels if pixel.band_depth]
        fraction = sum(pixel.weight for pixel in explained)
        if fraction < _MIN_FRACTION or fraction * porosity_percent < _MIN_EFFECT_PERCENT:
            return []
        # Bands that cross or overlap are missed, so they may explain all porosity that is no darker.
        max_depth = max(pixel.band_depth for pixel in explained) + MAX_EXCESS_DEPTH
        shallow_fraction = sum(
            pixel.weight for pixel in pixels if pixel.band_depth or pixel.depth < max_depth
        )
        is_ring = 2 * sum(pixel.is_ring for pixel in explained) > len(explained)
        kind, positions = "ring" if is_ring else "streak", np.array([pixel.position for pixel in explained])
        message = (
            f"About {fraction:.0%} of the porosity lies in evenly dark {'circles' if is_ring else 'lines'}, "
            f"as at z, y, x = {', '.join(map(str, positions[0]))}. They may be {kind} artifacts. Check the "
            "slices, and reconstruct or scan the part again if they are."
        )
        return [
            Finding(
                code=f"{kind}_artifacts",
                message=message,
                max_overestimate_percent=min(shallow_fraction, 1) * porosity_percent,
                max_underestimate_percent=0,
                locations=[
                    VoxelBox(start=position.tolist(), stop=(position + 1).tolist())
                    for position in _select_evenly(positions, MAX_LOCATIONS)
                ],
            )
        ]

    def _test_pixels(self, porous_counts: Array, *, is_pilot: bool) -> Iterator[_TestedPixel]:
        """Draw and test porous voxels. The pilot is a smaller sample, which ends the check on most scans."""
        pixels_per_draw = _PILOT_PIXELS_PER_DRAW if is_pilot else _PIXELS_PER_DRAW
        # Systematic sampling in order of porosity stratifies the slices with and without artifacts.
        order = np.argsort(porous_counts, kind="stable")
        targets = (np.arange(_DRAW_COUNT) + 0.5) / _DRAW_COUNT * porous_counts.sum()
        draws = order[np.searchsorted(np.cumsum(porous_counts[order]), targets)]
        indices, draw_counts = (array.tolist() for array in np.unique(draws, return_counts=True))
        rng, centers = np.random.default_rng(0), np.zeros((0, 2))
        for z, draw_count in zip(indices, draw_counts, strict=True):
            residuals = self._read_residuals(z)
            adjacent = [] if is_pilot else [i for i in (z - 1, z + 1) if 0 <= i < len(porous_counts)]
            neighbors = [self._read_residuals(i).values for i in adjacent]
            porous = np.column_stack(np.divmod(self._pixels[z].astype(int), residuals.values.shape[1]))
            selected = _select_evenly(porous, draw_count * pixels_per_draw).tolist()
            for y, x in selected:
                band_depth, is_ring = measure_streak_depth(residuals, y, x), False
                if band_depth is None:
                    trials = np.concatenate([centers, _draw_circle_centers(porous, y, x, rng)])
                    band_depth, index = measure_ring_depth(residuals, y, x, trials)
                    if is_ring := band_depth > 0:  # other rings have the same center
                        centers = np.vstack([trials[index], centers[: _TRIAL_CIRCLE_COUNT // 5]])
                window = np.s_[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
                if any(-values[window].mean() > band_depth + MAX_EXCESS_DEPTH for values in neighbors):
                    band_depth = 0.0  # the blurred edge of a crack in the next slice
                window = np.s_[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4]
                depth = -min(
                    ndimage.uniform_filter(values[window], 3).min()
                    for values in (residuals.values, *neighbors)
                )
                weight = draw_count / _DRAW_COUNT / len(selected)
                yield _TestedPixel((z, y, x), weight, depth, band_depth, is_ring)


def _draw_circle_centers(points: Array, y: int, x: int, rng: np.random.Generator) -> Array:
    """Return the (y, x) centers of circles through (`y`, `x`) and random pairs of the (count, 2) `points`."""
    first, second = rng.choice(points @ [1j, 1] - complex(x, y), (2, _TRIAL_CIRCLE_COUNT))
    determinants = 2j * (first.conj() * second).imag
    numerators = np.abs(first) ** 2 * second - np.abs(second) ** 2 * first
    centers = numerators[determinants != 0] / determinants[determinants != 0] + complex(x, y)
    return np.column_stack([centers.imag, centers.real])


def _select_evenly(values: Array, max_count: int) -> Array:
    count = min(len(values), max_count)
    return np.asarray(values[((np.arange(count) + 0.5) * len(values) / max(count, 1)).astype(int)])
