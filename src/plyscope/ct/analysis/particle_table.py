"""The table of particles. It stores their sums compactly, and derives the other columns on demand."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from plyscope.core.io.csv_writer import write_csv_columns
from plyscope.core.progress import track_progress
from plyscope.ct.types import Array, Labels, Mask

type Spacing = tuple[float, float, float]

ROW_DTYPE = np.dtype(
    [
        ("moments", np.float64, 10),  # the sums of 1; z, y, x; zz, yy, xx, zy, zx, yx over the voxel indices
        ("surface_area", np.float64),
        ("box_min", np.int32, 3),
        ("box_max", np.int32, 3),
        ("phase", np.uint8),
        ("touches_border", np.bool_),
    ]
)
_SECOND_MOMENT_INDICES = np.array([[4, 7, 8], [7, 5, 9], [8, 9, 6]])
_CHUNK_ROW_COUNT = 20_000


@dataclass(frozen=True)
class Particles:
    """A table with one row per particle, sorted by phase and then by descending volume.

    Lengths are in the unit of the voxel spacing, and vectors are in the order z, y, x. The axes need about
    500 bytes per row while they are computed, so take them from a part of a long table: ``particles[:10]``.

    Attributes
    ----------
    rows
        (particles,) records of `ROW_DTYPE`.
    spacing
        The (z, y, x) voxel size.
    """

    rows: Array
    spacing: Spacing

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, indices: slice | Array) -> "Particles":
        return Particles(self.rows[indices], self.spacing)

    def select_phase(self, label: int) -> "Particles":
        """Return the particles of one phase, largest first, without copying them.

        Parameters
        ----------
        label
            The phase's label.

        Returns
        -------
        Particles
            A view of consecutive rows.
        """
        return self[np.count_nonzero(self.phase < label) : np.count_nonzero(self.phase <= label)]

    @property
    def phase(self) -> Labels:
        """(particles,) labels."""
        return self.rows["phase"]

    @property
    def voxel_count(self) -> Array:
        """(particles,) sizes in voxels."""
        return self.rows["moments"][:, 0].astype(np.int64)

    @property
    def volume(self) -> Array:
        """(particles,) volumes."""
        return np.asarray(self.rows["moments"][:, 0] * np.prod(self.spacing))

    @property
    def centroid(self) -> Array:
        """(particles, 3) positions, relative to the center of the first voxel."""
        return np.asarray(self.rows["moments"][:, 1:4] / self.rows["moments"][:, :1] * self.spacing)

    @property
    def box_min(self) -> Array:
        """(particles, 3) lowest voxel indices."""
        return self.rows["box_min"]

    @property
    def box_max(self) -> Array:
        """(particles, 3) highest voxel indices."""
        return self.rows["box_max"]

    @property
    def surface_area(self) -> Array:
        """(particles,) areas of the marching-cubes mesh."""
        return self.rows["surface_area"]

    @property
    def touches_border(self) -> Mask:
        """(particles,) whether the particle touches the border of the volume or of the specimen."""
        return self.rows["touches_border"]

    @property
    def equivalent_diameter(self) -> Array:
        """(particles,) diameters of the sphere with the same volume."""
        cubed_diameters = 6 * self.volume / np.pi
        return np.asarray(np.cbrt(cubed_diameters, out=cubed_diameters))

    @property
    def sphericity(self) -> Array:
        """Wadell's sphericity, clipped to 1 because the mesh cuts off the corners of very small particles."""
        return np.asarray(np.minimum(np.pi * self.equivalent_diameter**2 / self.surface_area, 1))

    @property
    def axis_lengths(self) -> Array:
        """(particles, 3) axes of the ellipsoid with the same second moments, longest first."""
        return self._principal_axes[0]

    @property
    def axis_directions(self) -> Array:
        """(particles, 3, 3) unit vector of each of these axes."""
        return self._principal_axes[1]

    @cached_property
    def _principal_axes(self) -> tuple[Array, Array]:
        moments = self.rows["moments"] / self.rows["moments"][:, :1]
        covariances = moments[:, _SECOND_MOMENT_INDICES] - moments[:, None, 1:4] * moments[:, 1:4, None]
        # A voxel is a box with variance 1/12 and not a point, so even a single voxel has three axes.
        variances, eigenvectors = np.linalg.eigh(
            (covariances + np.eye(3) / 12) * np.outer(self.spacing, self.spacing)
        )
        directions = eigenvectors.transpose(0, 2, 1)[:, ::-1]
        largest_components = np.take_along_axis(
            directions, np.abs(directions).argmax(axis=2)[..., None], axis=2
        )
        return np.sqrt(20 * variances[:, ::-1]), directions * np.sign(largest_components)

    def write_csv(self, path: Path, phases: Sequence[str], unit: str) -> None:
        """Write the table as ``particles.csv``, and report the progress.

        Parameters
        ----------
        path
            The output file.
        phases
            The phase names by label, starting with the background.
        unit
            The length unit for the column names: ``"um"`` or ``"voxel"``.
        """
        with track_progress("Writing particles", len(self), "particle") as advance:

            def generate_chunks() -> Iterator[dict[str, Array]]:
                for start in range(0, max(len(self), 1), _CHUNK_ROW_COUNT):  # an empty table has a header too
                    chunk = self[start : start + _CHUNK_ROW_COUNT]
                    yield {"id": np.arange(len(chunk)) + start + 1} | _compute_columns(chunk, phases, unit)
                    advance(len(chunk))

            write_csv_columns(path, generate_chunks())


def _compute_columns(particles: Particles, phases: Sequence[str], unit: str) -> dict[str, Array]:
    columns: dict[str, Array] = {
        "phase": np.array(phases, object)[particles.phase],
        "voxels": particles.voxel_count,
        f"volume_{unit}3": particles.volume,
        f"equivalent_diameter_{unit}": particles.equivalent_diameter,
        f"surface_area_{unit}2": particles.surface_area,
        "sphericity": particles.sphericity,
        "touches_border": particles.touches_border.astype(int),
    }
    vectors = {
        f"centroid_{{}}_{unit}": particles.centroid,
        "min_{}": particles.box_min,
        "max_{}": particles.box_max,
    }
    for index, name in enumerate(("major", "middle", "minor")):
        columns[f"{name}_axis_{unit}"] = particles.axis_lengths[:, index]
        vectors[f"{name}_axis_{{}}"] = particles.axis_directions[:, index].round(5) + 0.0  # no negative zeros
    for pattern, vector in vectors.items():
        columns |= {pattern.format(axis): vector[:, index] for index, axis in enumerate("zyx")}
    return columns
