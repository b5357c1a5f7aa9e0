"""The correction of a scan's flicker and rings, slice by slice."""

from dataclasses import replace

import numpy as np

from plyscope.ct.artifacts.base import describe_slices
from plyscope.ct.artifacts.flicker import VOID_DEPTH_RANGE, WEAK_SHIFT_RANGE, LevelChange, compare_levels
from plyscope.ct.artifacts.levels import SliceLevels, measure_levels
from plyscope.ct.artifacts.residuals import Residuals, compute_residuals
from plyscope.ct.artifacts.rings import RingCorrection, fit_ring_correction
from plyscope.ct.intensity.statistics import IntensityStatistics
from plyscope.ct.specimen.detection import Specimen
from plyscope.ct.specimen.levels import select_probe_slices
from plyscope.ct.types import Array, Mask
from plyscope.ct.volume import Scan

_CELL_NOISE_PER_FINE_BAND = 1.2  # the standard deviation in 3 × 3 cells over that in the finest band
_RING_PROBE_COUNT = 6
_MAX_PHASE_LEVEL = 0.1


class ArtifactCorrection:
    """Corrects flicker and rings. Each slice's result depends only on it and on the probe slices.

    Parameters
    ----------
    scan
        The scan.
    specimen
        Its specimen.
    training
        The training statistics, on the normalized scale.

    Attributes
    ----------
    specimen
        The specimen. It may be replaced by one that was detected in the corrected scan.
    reference
        The levels of the probe slice with the median material level; None if no slice can be measured.
    texture_contrast
        The difference between material and air that the scan's noise implies; 0 if that is unknown.
    noise
        The standard deviation of the material's 3 × 3 means; 0 if that is unknown.
    changes
        The level change of each slice that `correct_slice` has measured.
    """

    def __init__(self, scan: Scan, specimen: Specimen, training: IntensityStatistics) -> None:
        self._scan, self.specimen = scan, specimen
        self.changes: dict[int, LevelChange] = {}
        self.reference: SliceLevels | None = None
        self.texture_contrast = self.noise = self._contrast = 0.0
        self._rings: RingCorrection | None = None
        self._ring_slices: set[int] = set()
        probes = {}
        for z in select_probe_slices(scan, specimen.slices):
            if levels := self._measure_levels(image := scan[z], specimen.get_mask(z, image)):
                probes[z] = levels
        if not probes or not training.bands:
            return
        self.reference = sorted(probes.values(), key=lambda levels: levels.material.level)[len(probes) // 2]
        material, air = self.reference.material, self.reference.air
        self.texture_contrast = material.noise / (_CELL_NOISE_PER_FINE_BAND * training.bands[0])
        self.noise = float(np.median([levels.material.spread for levels in probes.values()]))
        has_air = air is not None and air.level < material.level
        self._contrast = material.level - air.level if air and has_air else self.texture_contrast
        self.changes |= {
            z: compare_levels(levels, self.reference, self._contrast) for z, levels in probes.items()
        }
        if any(level is not None and level > _MAX_PHASE_LEVEL for level in training.levels):
            return  # a bright phase can look like rings
        ring_probes = list(probes)[:: -(-len(probes) // _RING_PROBE_COUNT)]
        self._rings = fit_ring_correction(
            [self._compute_residuals(*self.correct_slice(z, scan[z])) for z in ring_probes]
        )

    @property
    def is_strong(self) -> bool:
        """Whether the probe slices need a correction that can change the specimen's outline."""
        shifts = (abs(change.shift) for change in self.changes.values() if change.is_correctable)
        return self._rings is not None or max(shifts, default=0) > -WEAK_SHIFT_RANGE[0] * self._contrast

    @property
    def notes(self) -> list[str]:
        """The corrections that were applied, as sentences. Complete after the last slice."""
        notes = []
        if indices := sorted(z for z, change in self.changes.items() if change.is_correctable):
            amplitude = max(abs(self.changes[z].shift) for z in indices) / self._contrast
            notes.append(
                f"Flicker of up to {amplitude:.0%} of the contrast was corrected for the network in "
                f"{describe_slices(np.array(indices))}."
            )
        if self._rings and self._ring_slices:
            notes.append(
                f"Rings about y, x = {self._rings.center[0]:.0f}, {self._rings.center[1]:.0f} were corrected "
                f"for the network in {describe_slices(np.array(sorted(self._ring_slices)))}."
            )
        return notes

    def correct_slice(self, z: int, image: Array) -> tuple[Array, Mask | None]:
        """Correct a slice, and find the specimen in it. This is thread-safe.

        Parameters
        ----------
        z
            The slice index.
        image
            Its (rows, columns) intensities.

        Returns
        -------
        corrected
            The corrected intensities, or `image` itself.
        mask
            The specimen's mask, or None if it fills the slice.
        """
        mask = self.specimen.get_mask(z, image)
        if not self.reference or not (levels := self._measure_levels(image, mask)):
            self.changes.pop(z, None)
            return image, mask
        self.changes[z] = change = compare_levels(levels, self.reference, self._contrast)
        if change.is_correctable:
            image = change.revert(image, self.reference.material.level)
        if (
            self._rings
            and (rings := self._rings.estimate_rings(self._compute_residuals(image, mask))) is not None
        ):
            self._ring_slices.add(z)
            image = image - self._contrast * rings
        return image, mask

    def create_corrected_scan(self) -> Scan:
        """Return a view of the scan whose slices are those of `correct_slice`."""
        return replace(self._scan, read_slice=lambda z: self.correct_slice(z, self._scan[z])[0])

    def create_calibration_scan(self) -> Scan:
        """Return a view of the scan for the calibration, which also lacks the flicker that is in doubt.

        That hides nothing, since the labels are predicted from `correct_slice`.
        """

        def read_slice(z: int) -> Array:
            image, change = self.correct_slice(z, self._scan[z])[0], self.changes.get(z)
            if not (self.reference and change and change.is_uniform) or change.is_correctable:
                return image
            is_void = change.shift < -VOID_DEPTH_RANGE[0] * self._contrast
            return image if is_void else change.revert(image, self.reference.material.level)

        return replace(self._scan, read_slice=read_slice)

    def _measure_levels(self, image: Array, mask: Mask | None) -> SliceLevels | None:
        return measure_levels(image, mask, borders_air=self.specimen.borders_air)

    def _compute_residuals(self, image: Array, mask: Mask | None) -> Residuals:
        level = self.reference.material.level if self.reference else 0.0
        return compute_residuals(image, mask, level, self._contrast, borders_air=self.specimen.borders_air)
