"""Slice flicker: an affine change of the intensities of whole slices.

A crack or a dry zone in the slice plane also darkens whole slices. A change is therefore corrected only if it
is too weak to be porosity, or if the air shows that it is not in the material.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from plyscope.ct.artifacts.base import LabeledSlice, VoxelCounts, describe_slices
from plyscope.ct.artifacts.levels import SliceLevels
from plyscope.ct.findings import Finding
from plyscope.ct.types import Array

# Shifts are changes of the material's level, as fractions of the contrast.
_MIN_SHIFT = 0.04  # the network tolerates less
WEAK_SHIFT_RANGE = (-0.12, 0.25)  # porosity is darker; a dense foil, or material beside porosity, is brighter
VOID_DEPTH_RANGE = (0.75, 1.2)  # of a feature that has the intensity of air
_MIN_SIGNIFICANCE = 12  # standard errors of a mean, since the mode of correlated cells is far less precise
_GAIN_TOLERANCE = 0.1
_MIN_GAIN = 0.25  # below it, a slice could be air
_NOISE_LOSS_PER_SHIFT = 0.3  # a crack loses less, as it only lacks the material's texture; a gain loses more
# The largest step between adjacent slices, over the depth, at a real feature. The scanner's blur sets the
# upper limit; below the lower one the change is a drift.
_EDGE_STEP_RANGE = (0.25, 0.85)
_MIN_EFFECT_PERCENT = 0.05


@dataclass(frozen=True)
class LevelChange:
    """How one slice differs from the reference.

    Attributes
    ----------
    shift
        The change in the material's level, in the scan's unit.
    gain
        The factor by which the contrast is estimated to have changed.
    is_uniform
        Whether all of the specimen has changed, not just most of it.
    has_air_changed
        Whether the air's level or its noise differs.
    is_noise_unscaled
        Whether the contrast has fallen further than the noise (the air's, if visible), as by porosity.
    is_correctable
        Whether the change cannot be porosity.
    """

    shift: float
    gain: float
    is_uniform: bool
    has_air_changed: bool
    is_noise_unscaled: bool
    is_correctable: bool

    def revert(self, image: Array, reference_level: float) -> Array:
        """Return the (rows, columns) `image` without the change, given the material's `reference_level`."""
        centered = np.subtract(image, reference_level + self.shift, dtype=np.result_type(image, np.float32))
        return np.asarray(centered / self.gain + reference_level)


def compare_levels(levels: SliceLevels, reference: SliceLevels, contrast: float) -> LevelChange:
    """Compare a slice's levels with those of the scan's reference slice.

    Parameters
    ----------
    levels, reference
        The levels of the two slices.
    contrast
        The approximate difference between material and air in the reference.

    Returns
    -------
    LevelChange
        The difference.
    """
    material, expected = levels.material, reference.material
    shift, noise_ratio = material.level - expected.level, material.noise / expected.noise
    tail_shift = material.high - expected.high if shift < 0 else material.low - expected.low
    min_shift = max(_MIN_SHIFT * contrast, _MIN_SIGNIFICANCE * material.spread / material.cell_count**0.5)
    is_uniform = abs(shift) > min_shift and tail_shift / shift > 0.5
    is_correctable = is_uniform and WEAK_SHIFT_RANGE[0] <= shift / contrast <= WEAK_SHIFT_RANGE[1]
    if levels.air and reference.air:
        gain = (material.level - levels.air.level) / contrast
        air_gain, air_shift = levels.air.noise / reference.air.noise, levels.air.level - reference.air.level
        has_air_changed = abs(air_shift) > _MIN_SHIFT * contrast or abs(air_gain - 1) > _GAIN_TOLERANCE
        # An affine change scales the air's noise as it scales the contrast; porosity changes only the latter.
        is_affine = abs(gain - 1) <= _MIN_SHIFT or (
            gain > _MIN_GAIN and abs(gain / air_gain - 1) <= _GAIN_TOLERANCE
        )
        is_correctable |= has_air_changed and is_affine and abs(shift) > min_shift
        is_noise_unscaled = gain < (1 - _GAIN_TOLERANCE) * air_gain
    else:
        gain, has_air_changed = noise_ratio if (noise_ratio - 1) * shift > 0 else 1.0, False
        min_noise_ratio = 1 + _NOISE_LOSS_PER_SHIFT * shift / contrast - _GAIN_TOLERANCE
        is_noise_unscaled = not reference.air and noise_ratio > min_noise_ratio
    return LevelChange(
        shift, max(gain, _MIN_GAIN), is_uniform, has_air_changed, is_noise_unscaled, is_correctable
    )


class FlickerCheck:
    """Finds uniformly darker or brighter slices that were not corrected, and may not be real.

    Parameters
    ----------
    changes
        The change of each measurable slice by index, which the correction fills in.
    contrast
        The calibrated difference between material and air, in the scan's unit.
    """

    def __init__(self, changes: dict[int, LevelChange], contrast: float) -> None:
        self._changes, self._contrast = changes, contrast

    def add_slice(self, labeled: LabeledSlice) -> None:
        """Do nothing, as the correction has measured the slice."""

    def compute_findings(self, counts: VoxelCounts) -> list[Finding]:
        """Return one ``slice_flicker`` finding, or none."""
        shifts, is_uncorrected = np.full(len(counts.specimen), np.nan), np.zeros(len(counts.specimen), bool)
        for z, change in self._changes.items():
            shifts[z] = change.shift / self._contrast
            is_uncorrected[z] = change.is_uniform and not change.is_correctable
        is_bright = is_uncorrected & (shifts > 0)
        is_dark = is_uncorrected & (shifts < 0) & ~self._find_real_layers(shifts)
        indices = np.flatnonzero(is_bright | is_dark)
        overestimate = counts.convert_to_percent(counts.porous[indices].sum())
        if overestimate < _MIN_EFFECT_PERCENT and not is_bright.any():
            return []
        amplitude = np.abs(shifts[indices]).max()
        message = (
            f"The intensity of {describe_slices(indices)} differs by up to {amplitude:.0%} "
            "of the contrast. That is slice flicker or drift, or a layer in the slice plane. Check those "
            "slices; with air in the scan, flicker can be identified and corrected."
        )
        underestimate = counts.convert_to_percent(counts.specimen[is_bright].sum())
        return [
            Finding(
                code="slice_flicker",
                message=message,
                max_overestimate_percent=overestimate,
                max_underestimate_percent=underestimate,
                prevents_pass=bool(is_bright.any()),
                count=len(indices),
            )
        ]

    def _find_real_layers(self, shifts: Array) -> Array:
        """Return the slices in dark runs that are as dark as air, or whose edges have the scanner's blur."""
        is_real, blurred_runs = np.zeros(len(shifts), bool), []
        unproven_shifts = (change.shift for change in self._changes.values() if not change.has_air_changed)
        flicker_amplitude = max(unproven_shifts, default=0) / self._contrast
        for (run,) in ndimage.find_objects(ndimage.label(shifts < -_MIN_SHIFT)[0]):
            darkest = run.start + int(shifts[run].argmin())
            change, depth = self._changes[darkest], -shifts[darkest]
            steps = np.abs(np.diff(shifts[max(run.start - 1, 0) : run.stop + 1]))
            borders_gap = np.isnan(steps).any()  # the run is the blurred edge of slices with no material
            is_blurred = (
                borders_gap or _EDGE_STEP_RANGE[0] < np.nanmax(steps, initial=0) / depth < _EDGE_STEP_RANGE[1]
            )
            is_void = VOID_DEPTH_RANGE[0] <= depth <= VOID_DEPTH_RANGE[1]
            if is_void and change.is_noise_unscaled:
                is_real[run] = True
            elif is_blurred and change.is_noise_unscaled:
                blurred_runs.append((run, depth))
            elif change.is_uniform and not change.has_air_changed:
                flicker_amplitude = max(flicker_amplitude, depth)
        for run, depth in blurred_runs:
            is_real[run] = depth > 2 * flicker_amplitude  # random flicker can look blurred by chance
        return is_real
