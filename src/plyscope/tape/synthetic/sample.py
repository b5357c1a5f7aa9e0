"""The synthetic sample dataset: 12 classes of 6 specimens, with 1,011 profiles in total."""

from pathlib import Path

import numpy as np

from plyscope.core.io.atomic import create_directory_atomically
from plyscope.tape.io.tabular.headers import SYNTHETIC_MARKER
from plyscope.tape.synthetic.surface import POINT_COUNT, SPACING_UM, SurfaceParameters, generate_specimen
from plyscope.tape.types import FloatArray

PROFILE_COUNT = 1011
SPECIMENS_PER_CLASS = 6

# Fibers: intermediate-modulus carbon (5 µm), standard carbon (7), pitch carbon (10) and glass (14 to 17).
_CLASS_PARAMETERS = (
    SurfaceParameters(5.2, 0.5, 40, 0.80, -0.5, 900, 3.0),
    SurfaceParameters(5.2, 0.9, 120, 0.90, 0.0, 1500, 6.0),
    SurfaceParameters(5.2, 0.3, 80, 0.90, 0.5, 700, 2.0),
    SurfaceParameters(7.0, 0.9, 45, 0.70, 0.0, 1200, 4.0),
    SurfaceParameters(7.0, 0.3, 130, 0.95, -0.5, 2000, 8.0),
    SurfaceParameters(7.0, 0.6, 90, 0.85, 0.5, 800, 2.5),
    SurfaceParameters(7.0, 0.25, 30, 0.75, 0.3, 1700, 5.0),
    SurfaceParameters(10.0, 0.6, 110, 0.75, -0.5, 1000, 3.5),
    SurfaceParameters(10.0, 0.25, 55, 0.85, 0.0, 1400, 7.0),
    SurfaceParameters(14.0, 0.45, 50, 0.70, 0.5, 1100, 4.5),
    SurfaceParameters(14.0, 0.2, 140, 0.95, 0.0, 750, 2.0),
    SurfaceParameters(17.0, 0.35, 85, 0.75, -0.4, 1800, 6.5),
)


def write_sample(output_directory: Path, seed: int = 0) -> None:
    """Write the sample dataset as ``<class>/<specimen>.csv``.

    Parameters
    ----------
    output_directory
        The directory to create.
    seed
        The random seed. The same seed gives the same bytes.
    """
    specimen_count = len(_CLASS_PARAMETERS) * SPECIMENS_PER_CLASS
    line_counts = map(len, np.array_split(np.arange(PROFILE_COUNT), specimen_count))
    with create_directory_atomically(output_directory) as temporary_directory:
        for class_number, parameters in enumerate(_CLASS_PARAMETERS, 1):
            class_directory = temporary_directory / f"tape-{class_number:02}"
            class_directory.mkdir()
            for specimen_number in range(1, SPECIMENS_PER_CLASS + 1):
                rng = np.random.default_rng([seed, class_number, specimen_number])
                heights = generate_specimen(parameters, next(line_counts), rng)
                _write_specimen(class_directory / f"specimen-{specimen_number}.csv", heights)


def _write_specimen(path: Path, heights: FloatArray) -> None:
    column_names = ["x (um)", *(f"line {index + 1} (um)" for index in range(len(heights)))]
    header = f"# {SYNTHETIC_MARKER}\n{','.join(column_names)}"
    # Adding 0.0 converts -0.0 to 0.0.
    table = np.column_stack([np.arange(POINT_COUNT) * SPACING_UM, heights.T.round(2) + 0.0])
    with path.open("wb") as file:
        np.savetxt(file, table, fmt="%.2f", delimiter=",", header=header, comments="")
