"""Extraction of windows with a model's spacing and length from profiles."""

import math
from dataclasses import dataclass

import numpy as np

from plyscope.core.errors import InputError
from plyscope.core.schema import Record
from plyscope.tape.config import ContactConfig
from plyscope.tape.metrology.filters import extract_roughness, level_profiles
from plyscope.tape.parallel import map_profile_blocks
from plyscope.tape.preprocessing.resampling import count_resampled_points, resample_profiles
from plyscope.tape.profiles import Profiles
from plyscope.tape.simulation.simulator import simulate_profiles
from plyscope.tape.types import FloatArray, IntArray

MAX_SPACING_RATIO = 1.25  # of a profile's spacing to the model's
MIN_LENGTH_RATIO = 0.9  # of a profile's length to a window's


class WindowGeometry(Record):
    """The input format of a model.

    Attributes
    ----------
    spacing_um
        The distance between points.
    points
        The number of points per window.
    contact
        The settings of the filter and the contact simulation.
    """

    spacing_um: float
    points: int
    contact: ContactConfig


@dataclass(frozen=True)
class Windows:
    """Equally long sections of profiles, with their simulated DIC curves.

    Attributes
    ----------
    leveled
        The heights after subtracting each profile's least-squares line, shape (windows, points), in µm.
    roughness
        The filtered heights, shape (windows, points), in µm.
    curves
        The DIC curve of each window.
    profile_indices
        The index of each window's profile, shape (windows,).
    """

    leveled: FloatArray
    roughness: FloatArray
    curves: list[FloatArray]
    profile_indices: IntArray

    def __len__(self) -> int:
        return len(self.profile_indices)

    def select_rows(self, indices: IntArray) -> "Windows":
        """Select a subset of the windows.

        Parameters
        ----------
        indices
            The indices of the windows, shape (count,).

        Returns
        -------
        Windows
            The selected windows, in the order of `indices`.
        """
        curves = [self.curves[index] for index in indices]
        return Windows(self.leveled[indices], self.roughness[indices], curves, self.profile_indices[indices])


def extract_windows(lines: list[FloatArray], spacing_um: float, geometry: WindowGeometry) -> Windows:
    """Cover each profile with evenly spaced windows, and simulate the contact of each window.

    Profiles are resampled and filtered before they are split. A profile that is shorter than a window is
    padded by reflection.

    Parameters
    ----------
    lines
        The profiles, each of shape (points,), in µm.
    spacing_um
        The distance between their points.
    geometry
        The format of the windows.

    Returns
    -------
    Windows
        The windows, ordered by profile and position.

    Raises
    ------
    InputError
        If `simulate_profiles` rejects the heights.
    """
    window_points = geometry.points

    def split_block(heights: FloatArray) -> list[tuple[FloatArray, FloatArray]]:
        heights = resample_profiles(heights, spacing_um, geometry.spacing_um)
        signals = np.stack(
            [level_profiles(heights), extract_roughness(heights, geometry.spacing_um, geometry.contact)]
        )
        if (padding := window_points - signals.shape[2]) > 0:
            signals = np.pad(signals, ((0, 0), (0, 0), (padding // 2, padding - padding // 2)), "reflect")
        last_start = signals.shape[2] - window_points
        if last_start == 0:
            return list(zip(signals[0, :, None], signals[1, :, None], strict=True))
        starts = np.rint(np.linspace(0, last_start, math.ceil(last_start / window_points) + 1)).astype(int)
        return list(zip(*signals[:, :, starts[:, None] + np.arange(window_points)], strict=True))

    leveled_parts, roughness_parts = zip(*map_profile_blocks(split_block, lines), strict=True)
    profile_indices = np.repeat(np.arange(len(lines)), list(map(len, roughness_parts)))
    roughness = np.concatenate(roughness_parts)
    curves = simulate_profiles(roughness, geometry.spacing_um, geometry.contact.cell_height)
    return Windows(np.concatenate(leveled_parts), roughness, curves, profile_indices)


def check_geometry_compatibility(profiles: Profiles, geometry: WindowGeometry) -> None:
    """Check that resampling and padding can convert profiles to a model's input format.

    Parameters
    ----------
    profiles
        The profiles.
    geometry
        The model's input format.

    Raises
    ------
    InputError
        If the spacing is too coarse, or a profile is too short.
    """
    model_spacing_um = geometry.spacing_um
    if profiles.spacing_um > MAX_SPACING_RATIO * model_spacing_um:
        cause = (
            f"the spacing of {profiles.spacing_um:g} µm is too coarse for a model of {model_spacing_um:g} µm "
            f"(limit {MAX_SPACING_RATIO * model_spacing_um:g} µm)"
        )
        hint = f"Measure at {model_spacing_um:g} µm or finer, or train a model on data of this spacing"
        raise InputError(cause, profiles.source, hint)
    shortest_index = min(range(len(profiles)), key=lambda index: len(profiles.lines[index]))
    point_count = len(profiles.lines[shortest_index])
    resampled_count = count_resampled_points(point_count, profiles.spacing_um, model_spacing_um)
    if resampled_count < MIN_LENGTH_RATIO * geometry.points:
        cause = (
            f"profile {profiles.names[shortest_index]!r} is too short: "
            f"{point_count * profiles.spacing_um:,.4g} µm, where the minimum is {MIN_LENGTH_RATIO:.0%} "
            f"of the model's window of {geometry.points * model_spacing_um:,.4g} µm"
        )
        hint = "Measure a longer profile, or train a model with fewer --points"
        raise InputError(cause, profiles.source, hint)
