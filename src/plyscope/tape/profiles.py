"""Profiles in memory, and the validation that applies to files and arrays alike."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from plyscope.core.errors import InputError
from plyscope.core.schema import Record
from plyscope.tape.types import FloatArray

MAX_POINTS = 50_000_000
MAX_PROFILES = 100_000
MIN_POINTS = 4
MAX_HEIGHT_UM = 1e7
MAX_GAP_UM = 100.0
MAX_TRUSTED_FILLED_FRACTION = 0.05  # a higher fraction of interpolated points requires review
MAX_FILLED_FRACTION = 0.2  # a higher fraction is an error
_MIN_GAP_LIMIT_POINTS = 3  # gaps of this length are interpolated even if they exceed MAX_GAP_UM


@dataclass(frozen=True)
class Profiles:
    """The uniformly sampled profiles of one specimen. Create them with `make_profiles` or `read_profiles`.

    Attributes
    ----------
    lines
        The heights of each profile in µm, shape (points,), all finite. The lengths may differ.
    spacing_um
        The distance between points.
    names
        The name of each profile.
    filled_points
        The number of interpolated points in each profile.
    source
        The input file, if any.
    units
        A description of the input's units and their origin.
    notes
        Messages for the operator on how the input was interpreted.
    synthetic
        Whether the input is a file of the synthetic sample.
    """

    lines: list[FloatArray]
    spacing_um: float
    names: list[str]
    filled_points: list[int]
    source: str | None
    units: str
    notes: list[str]
    synthetic: bool

    def __len__(self) -> int:
        return len(self.lines)

    def get_result_fields(self, index: int) -> dict[str, Any]:
        """Return the fields that identify one profile in a result.

        Parameters
        ----------
        index
            The index of the profile.

        Returns
        -------
        dict
            The fields of `ProfileResult`, except ``notes``.
        """
        return {
            "name": self.names[index],
            "points": len(self.lines[index]),
            "spacing_um": self.spacing_um,
            "filled_points": self.filled_points[index],
            "units": self.units,
        }


class ProfileResult(Record):
    """The fields common to all per-profile results. `units` describes the input; results are in µm."""

    name: str
    points: int
    spacing_um: float
    filled_points: int
    units: str
    notes: list[str]


@contextmanager
def attach_error_source(profiles: Profiles) -> Iterator[None]:
    """Add the input file to an `InputError` raised by a function that receives only arrays.

    Parameters
    ----------
    profiles
        The profiles that the block processes.
    """
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.source or profiles.source, error.hint) from None


def check_point_count(point_count: float, max_points: int, source: str | None) -> None:
    """Enforce the limit on the size of an input.

    Parameters
    ----------
    point_count
        The number of points, or a lower bound on it.
    max_points
        The limit.
    source
        The input file, for the error message.

    Raises
    ------
    InputError
        If `point_count` exceeds `max_points`.
    """
    if point_count > max_points:
        raise InputError(f"has more than {max_points:,} points", source, "Crop it, or split it")


def make_profiles(
    heights_um: Iterable[Sequence[float | None] | FloatArray],
    spacing_um: float,
    *,
    names: Sequence[str] | None = None,
    source: str | None = None,
    units: str = "heights and spacing given in µm",
    notes: Sequence[str] = (),
    synthetic: bool = False,
    areal: bool = False,
) -> Profiles:
    """Validate arrays of heights, trim missing ends, and interpolate short gaps linearly.

    Parameters
    ----------
    heights_um
        One sequence of heights per profile. None and NaN mark missing points.
    spacing_um
        The distance between points.
    names
        The name of each profile. The default is its number, from 1.
    source, units, notes, synthetic
        Metadata to store in the result; see `Profiles`.
    areal
        Whether the profiles are the lines of an areal scan. If so, lines with too many missing points
        are dropped, up to half of all lines.

    Returns
    -------
    Profiles
        The validated profiles.

    Raises
    ------
    InputError
        If the spacing, a height or the input's size is out of range, or too many points are missing.

    Examples
    --------
    >>> profiles = make_profiles([[None, 1, 2, None, 4, 5]], spacing_um=3)
    >>> profiles.lines, profiles.filled_points
    ([array([1., 2., 3., 4., 5.])], [1])
    """
    if not 1e-6 <= spacing_um <= 1e6:
        raise InputError(f"the spacing must be between 1e-6 and 1e6 µm (got {spacing_um:g})", source)
    rows = _convert_to_arrays(heights_um, source)
    names = [str(index + 1) for index in range(len(rows))] if names is None else names
    max_gap_points = max(_MIN_GAP_LIMIT_POINTS, math.floor(MAX_GAP_UM / spacing_um))
    lines, line_names, filled_counts = [], [], []
    for name, row in zip(names, rows, strict=True):
        try:
            line, filled_count = _interpolate_gaps(row, max_gap_points)
        except InputError as error:
            if areal:
                continue
            raise InputError(f"profile {name!r} {error.cause}", source, error.hint) from None
        if (max_height_um := np.abs(line).max()) > MAX_HEIGHT_UM:
            cause = f"profile {name!r} has a height of {max_height_um:g} µm (limit {MAX_HEIGHT_UM:g} µm)"
            raise InputError(cause, source, "Check the height unit")
        lines.append(line)
        line_names.append(name)
        filled_counts.append(filled_count)
    notes = list(notes)
    if dropped_count := len(rows) - len(lines):
        if dropped_count > len(lines):
            missing_fraction = np.mean([np.isnan(row).mean() for row in rows])
            cause = (
                f"{missing_fraction:.0%} of the points are missing (not measured), "
                f"and only {len(lines)} of {len(rows)} lines are usable (minimum: half)"
            )
            raise InputError(cause, source, "Repeat the measurement, or crop the scan to the measured region")
        notes.append(f"{dropped_count} of {len(rows)} lines miss too many points and are left out.")
    spacing_um = float(f"{spacing_um:.9g}")
    return Profiles(lines, spacing_um, line_names, filled_counts, source, units, notes, synthetic)


def _convert_to_arrays(
    heights: Iterable[Sequence[float | None] | FloatArray], source: str | None
) -> list[FloatArray]:
    cause = "the heights must be a list of profiles, each a list of numbers"
    try:
        rows = [np.ascontiguousarray(row, dtype=np.float64) for row in heights]
    except (TypeError, ValueError, OverflowError):
        raise InputError(cause, source) from None
    if not rows or any(row.ndim != 1 for row in rows) or max(map(len, rows)) < 2:
        raise InputError(cause, source)
    if len(rows) > MAX_PROFILES:
        raise InputError(f"has {len(rows):,} profiles (limit {MAX_PROFILES:,})", source, "Split it")
    check_point_count(sum(map(len, rows)), MAX_POINTS, source)
    return rows


def _interpolate_gaps(row: FloatArray, max_gap_points: int) -> tuple[FloatArray, int]:
    """Return `row` with missing ends trimmed and gaps interpolated, and the count of interpolated points."""
    if len(row) < MIN_POINTS:
        raise InputError(f"has {len(row)} points (minimum {MIN_POINTS})")
    is_measured = np.isfinite(row)
    if is_measured.all():
        return row, 0
    indices = np.flatnonzero(is_measured)
    hint = "Repeat the measurement, or remove the profile"
    filled_count = int(indices[-1] - indices[0] + 1 - len(indices)) if len(indices) else 0
    trimmed_length = filled_count + len(indices)
    if len(indices) < max(MIN_POINTS, len(row) / 2) or filled_count > MAX_FILLED_FRACTION * trimmed_length:
        cause = (
            f"has {1 - is_measured.mean():.0%} of its points missing "
            f"(limits: {MAX_FILLED_FRACTION:.0%} in gaps, and 50% including the ends)"
        )
        raise InputError(cause, hint=hint)
    if (gap_points := int(np.diff(indices).max()) - 1) > max_gap_points:
        raise InputError(f"has a gap of {gap_points} missing points (limit {max_gap_points})", hint=hint)
    return np.interp(np.arange(indices[0], indices[-1] + 1), indices, row[indices]), filled_count
