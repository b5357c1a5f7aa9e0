"""The mapping from the values in a label volume from any source to phases."""

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.analysis.provenance import Provenance
from plyscope.ct.phases import DEFAULT_PHASES, MAX_PHASES
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels
from plyscope.ct.volume import Scan

_VALUE_COUNT = 2**16


def infer_label_mapping(volume: Scan) -> tuple[Provenance, Labels]:
    """Determine the phases of a label volume, from its header if plyscope wrote it, else from its values.

    In a binary volume the foreground is ``void``. Otherwise 1 is ``void``, 2 is ``dry``, 255 is outside the
    specimen, and any other value N becomes a phase named ``label_N``.

    Parameters
    ----------
    volume
        The label volume. All its slices are read.

    Returns
    -------
    provenance
        The phases, and the origin of the labels as far as it is known.
    lookup_table
        (65536,) labels, indexed by the result of `read_label_values`.

    Raises
    ------
    InputError
        If the volume does not hold labels, or if it is unclear which value is ``void``.
    """
    provenance = Provenance.parse_header(volume.info, volume.source)
    values = _find_nonzero_values(volume)
    lookup_table = np.zeros(_VALUE_COUNT, np.uint8)
    if provenance is None:
        if len(values) <= 1:
            lookup_table[values] = 1
            return Provenance(
                phases=list(DEFAULT_PHASES)[:2], specimen_method="the whole volume"
            ), lookup_table
        if values[0] > 2:
            hint = "Relabel it: 0 background, 1 void, 2 dry, 255 outside the specimen"
            raise InputError(
                f"has the labels {values}, of which none is 1 (void) or 2 (dry)", volume.source, hint
            )
        provenance = Provenance(phases=list(DEFAULT_PHASES)[: 3 if 2 in values else 2])
    named_count = len(provenance.phases)
    unnamed_values = [value for value in values if value >= named_count and value != OUTSIDE_LABEL]
    lookup_table[[*range(named_count), *unnamed_values]] = np.arange(named_count + len(unnamed_values))
    lookup_table[OUTSIDE_LABEL] = OUTSIDE_LABEL
    provenance.phases += [f"label_{value}" for value in unnamed_values]
    return provenance, lookup_table


def read_label_values(volume: Scan, z: int) -> Array:
    """Read one slice of a label volume as unsigned integers.

    Parameters
    ----------
    volume
        The label volume.
    z
        The index of the slice.

    Returns
    -------
    numpy.ndarray
        (rows, columns) values, as uint8 or uint16.

    Raises
    ------
    InputError
        If a value is not an integer from 0 to 65,535.
    """
    image = volume[z]
    max_value = _VALUE_COUNT - 1
    if image.dtype not in (np.uint8, np.uint16) and (image != np.clip(np.rint(image), 0, max_value)).any():
        raise _make_label_error(volume, f"slice {z} has values that are not integers from 0 to {max_value:,}")
    return image if image.dtype == np.uint8 else image.astype(np.uint16)


def _find_nonzero_values(volume: Scan) -> list[int]:
    is_present = np.zeros(_VALUE_COUNT, bool)
    for z in range(len(volume)):
        values = read_label_values(volume, z).ravel()
        is_run_end = np.append(values[1:] != values[:-1], True)
        is_present[values[is_run_end]] = True
        if is_present.sum() > MAX_PHASES + 1:
            raise _make_label_error(volume, f"it has more than {MAX_PHASES} distinct values")
    return [int(value) for value in np.flatnonzero(is_present) if value]


def _make_label_error(volume: Scan, cause: str) -> InputError:
    hint = "Use one small integer per phase, or a binary volume; for a grayscale scan use `ct segment`"
    return InputError(f"is not a label volume: {cause}", volume.source, hint)
