"""The error of a 2D network at a void's faces that lie in the slice plane.

The slice next to such a face is darkened by partial volume. Seen alone it resembles a dry area.
"""

from collections.abc import Callable, Sequence

import numpy as np

from plyscope.ct.findings import Finding
from plyscope.ct.phases import is_porous
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, Mask

_MIN_PERCENT = 0.05  # ordinary pores give less, and the model's errors cover that
_SAMPLE_GRID = np.s_[::5, ::5]
# Normalized, with the material at 0 and voids at -1.
_MIN_FACE_INTENSITY, _MIN_INTENSITY_STEP = -0.5, 0.3


class PartialVolumeCounter:
    """Counts the porous voxels that are mostly material, and adjoin a much darker one along z.

    Parameters
    ----------
    phases
        The phase names by label, starting with the background.
    normalize
        Maps intensities to normalized ones.
    """

    def __init__(self, phases: Sequence[str], normalize: Callable[[Array], Array]) -> None:
        self._normalize, self._is_porous = normalize, np.zeros(OUTSIDE_LABEL + 1, bool)
        self._is_porous[: len(phases)] = list(map(is_porous, phases))
        self._previous: tuple[Array, Mask] | None = None
        self._face_count = self._specimen_count = 0

    def add_slice(self, image_and_labels: tuple[Array, Labels]) -> tuple[Array, Labels]:
        """Sample the next slice's (rows, columns) intensities and labels, and return them."""
        image, labels = (values[_SAMPLE_GRID] for values in image_and_labels)
        values, porous = self._normalize(image), self._is_porous[labels]
        if self._previous:
            previous_values, previous_porous = self._previous
            is_face = np.abs(values - previous_values) > _MIN_INTENSITY_STEP
            is_face &= np.maximum(values, previous_values) > _MIN_FACE_INTENSITY
            self._face_count += int(np.count_nonzero(is_face & porous & previous_porous))
        self._specimen_count += int(np.count_nonzero(labels != OUTSIDE_LABEL))
        self._previous = values, porous
        return image_and_labels

    def compute_findings(self) -> list[Finding]:
        """Return the finding that lowers the lower bounds by these voxels, if there are many."""
        percent = 100 * self._face_count / max(self._specimen_count, 1)
        if percent < _MIN_PERCENT:
            return []
        message = (
            f"{percent:.2f}% of the volume is labelled as porous, but may be only the blurred face of a void "
            "in the adjacent slice."
        )
        return [
            Finding(
                code="partial_volume",
                message=message,
                max_overestimate_percent=percent,
                max_underestimate_percent=0,
            )
        ]
