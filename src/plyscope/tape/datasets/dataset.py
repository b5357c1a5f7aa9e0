"""A labeled dataset of windows in memory."""

from dataclasses import dataclass, replace
from typing import Self

from plyscope.tape.preprocessing.windows import WindowGeometry, Windows
from plyscope.tape.types import IntArray

UNKNOWN_CLASS = "unknown"  # reserved for tapes that the novelty detector rejects


@dataclass(frozen=True)
class TapeDataset:
    """Windows with their classes and specimens.

    Attributes
    ----------
    windows
        The heights and simulated DIC curves.
    labels
        Shape (windows,): indices into `classes`.
    specimen_indices
        Shape (windows,): indices into `specimen_files`.
    classes
        The class names, in natural sort order.
    specimen_files
        POSIX paths, relative to the dataset directory.
    geometry
        The spacing, length and filter of the windows.
    is_synthetic
        Whether any file comes from the synthetic sample.
    hash
        The SHA-256 digest of the files' names and contents.
    """

    windows: Windows
    labels: IntArray
    specimen_indices: IntArray
    classes: list[str]
    specimen_files: list[str]
    geometry: WindowGeometry
    is_synthetic: bool
    hash: str

    def __len__(self) -> int:
        return len(self.labels)

    def select_subset(self, indices: IntArray) -> Self:
        """Select windows.

        Parameters
        ----------
        indices
            The windows' indices.

        Returns
        -------
        TapeDataset
            A dataset of these windows, with the same `classes`, `specimen_files` and `hash`.
        """
        return replace(
            self,
            windows=self.windows.select_rows(indices),
            labels=self.labels[indices],
            specimen_indices=self.specimen_indices[indices],
        )
