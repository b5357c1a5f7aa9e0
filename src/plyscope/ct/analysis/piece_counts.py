"""The voxel counts of each separate piece of a specimen."""

import numba
import numpy as np

from plyscope.ct.analysis.provenance import PieceCounts
from plyscope.ct.specimen.grid import CellMap
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels


class PieceCounter:
    """Counts the phases of each piece, from the slices in order of z.

    Parameters
    ----------
    piece_indices
        The piece that each voxel belongs to; None for one piece, of which nothing is counted.
    piece_count, phase_count
        The number of pieces, and of phases with the background.
    """

    def __init__(self, piece_indices: CellMap | None, piece_count: int, phase_count: int) -> None:
        self._piece_indices, self._z = piece_indices, 0
        self._counts = np.zeros((piece_count, phase_count), np.int64)
        self._starts, self._stops = (
            np.full((piece_count, 3), np.iinfo(np.int64).max),
            np.zeros((piece_count, 3), np.int64),
        )

    def add_slice(self, labels: Labels) -> Labels:
        """Count the next slice's (rows, columns) `labels`, and return them."""
        if self._piece_indices:
            indices = self._piece_indices.sample_voxels(np.array([self._z]), *map(np.arange, labels.shape))[0]
            _count_pixels(labels, indices, self._z, self._counts, self._starts, self._stops)
        self._z += 1
        return labels

    def compute_result(self) -> list[PieceCounts]:
        """Return the counts of the pieces that have any voxel."""
        return [
            PieceCounts(start=start, stop=stop, voxel_counts=counts)
            for start, stop, counts in zip(
                self._starts.tolist(), self._stops.tolist(), self._counts.tolist(), strict=True
            )
            if any(counts)
        ]


@numba.njit(cache=True, nogil=True)
def _count_pixels(labels: Labels, indices: Array, z: int, counts: Array, starts: Array, stops: Array) -> None:
    rows, columns = labels.shape
    for y in range(rows):
        run_start = 0
        for x in range(1, columns + 1):
            label, piece = labels[y, run_start], indices[y, run_start]
            if x < columns and labels[y, x] == label and indices[y, x] == piece:
                continue
            if label != OUTSIDE_LABEL:
                counts[piece, label] += x - run_start
                for axis, (start, stop) in enumerate(((z, z + 1), (y, y + 1), (run_start, x))):
                    starts[piece, axis], stops[piece, axis] = (
                        min(starts[piece, axis], start),
                        max(stops[piece, axis], stop),
                    )
            run_start = x
