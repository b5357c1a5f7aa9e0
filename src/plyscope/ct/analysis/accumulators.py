"""The slice accumulator interface and its registry.

A scan is labelled in one pass, and may not fit in memory, so each measurement of the labels is an accumulator
that receives every slice once. To add a measurement, implement `SliceAccumulator` and add an entry to
`ACCUMULATORS`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, cast

from plyscope.ct.analysis.axis_profiles import AxisProfileAccumulator, AxisProfiles
from plyscope.ct.analysis.particles import ParticleFinder, Particles
from plyscope.ct.analysis.sections import SectionAccumulator, Sections
from plyscope.ct.types import Array, Labels


class SliceAccumulator[ResultT](Protocol):
    """A measurement that is computed from the slices of a label volume, in order of z."""

    def add_slice(self, labels: Labels, image: Array | None = None) -> None:
        """Process the next slice, without modifying it.

        Parameters
        ----------
        labels
            (rows, columns) labels, with `OUTSIDE_LABEL` outside the specimen.
        image
            The scan's intensities in the same shape, or None if only labels are available.
        """

    def compute_result(self) -> ResultT:
        """Return the measurement. This is called once, after the last slice."""


@dataclass(frozen=True)
class VolumeLayout:
    """What an accumulator may know about the volume in advance.

    Attributes
    ----------
    shape
        (slices, rows, columns).
    spacing
        The (z, y, x) voxel size in µm, or ones if it is not completely known.
    phases
        The phase names by label, starting with the background.
    """

    shape: tuple[int, int, int]
    spacing: tuple[float, float, float]
    phases: Sequence[str]


# The key is the type of the accumulator's result.
ACCUMULATORS: dict[type, Callable[[VolumeLayout], SliceAccumulator[Any]]] = {
    Particles: lambda layout: ParticleFinder(layout.shape, layout.spacing),
    AxisProfiles: lambda layout: AxisProfileAccumulator(layout.shape, layout.phases),
    Sections: lambda layout: SectionAccumulator(layout.shape),
}


class AccumulatorGroup:
    """One instance of each registered accumulator.

    Parameters
    ----------
    layout
        The volume to measure.
    """

    def __init__(self, layout: VolumeLayout) -> None:
        self._accumulators = {result_type: create(layout) for result_type, create in ACCUMULATORS.items()}
        self._results: dict[type, object] = {}

    def add_slice(self, labels: Labels, image: Array | None = None) -> None:
        """Pass the next slice to every accumulator.

        Parameters
        ----------
        labels, image
            As for `SliceAccumulator.add_slice`.
        """
        for accumulator in self._accumulators.values():
            accumulator.add_slice(labels, image)

    def get_result[ResultT](self, result_type: type[ResultT]) -> ResultT:
        """Return one accumulator's result, computing it on the first call.

        Parameters
        ----------
        result_type
            A key of `ACCUMULATORS`, such as `Particles`.

        Returns
        -------
        object
            The instance of `result_type`.
        """
        if result_type not in self._results:
            self._results[result_type] = self._accumulators[result_type].compute_result()
        return cast(ResultT, self._results[result_type])
