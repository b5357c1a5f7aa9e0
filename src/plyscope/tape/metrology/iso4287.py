"""Primary (P) and roughness (R) parameters of ISO 4287."""

import math

import numpy as np

from plyscope import __version__
from plyscope.tape.config import FilterConfig
from plyscope.tape.metrology.filters import compute_points_per_cutoff, extract_roughness, level_profiles
from plyscope.tape.parallel import map_profile_blocks
from plyscope.tape.profiles import ProfileResult, Profiles, attach_error_source
from plyscope.tape.types import FloatArray

_MIN_AMPLITUDE_UM = 1e-7  # below this, skewness and kurtosis would describe rounding errors
_SHORT_PROFILE_NOTE = "The profile is shorter than the cut-off, so its R parameters are not to ISO 4287."


class Roughness(ProfileResult):
    """The ISO 4287 parameters of one profile.

    Lengths are in µm. An undefined parameter, such as the skewness of a flat profile, is None.

    Attributes
    ----------
    cutoff_um
        The cut-off λc, which is also the sampling length.
    filtered
        Whether plyscope applied the Gaussian filter.
    sampling_lengths
        The number of complete sampling lengths in the profile.
    """

    cutoff_um: float
    filtered: bool
    sampling_lengths: int
    Pa: float
    Pq: float
    Pp: float
    Pv: float
    Pt: float
    Psk: float | None
    Pku: float | None
    Ra: float
    Rq: float
    Rp: float
    Rv: float
    Rz: float
    Rz1max: float
    Rt: float
    Rsk: float | None
    Rku: float | None
    Rdq: float
    RSm: float | None
    plyscope_version: str = __version__


def roughness(profiles: Profiles, config: FilterConfig | None = None) -> list[Roughness]:
    """Compute the ISO 4287 parameters of each profile.

    Parameters
    ----------
    profiles
        The profiles.
    config
        The filter settings.

    Returns
    -------
    list of Roughness
        One result per profile, rounded to 7 significant digits.

    Raises
    ------
    InputError
        If the cut-off is too short for the spacing.

    Examples
    --------
    The Ra of a sine with amplitude A is 2A/π.

    >>> from plyscope.tape.profiles import make_profiles
    >>> sine = np.sin(2 * np.pi * np.arange(5000) / 50)
    >>> round(roughness(make_profiles([sine], spacing_um=0.5))[0].Ra, 2)
    0.64
    """
    settings = config or FilterConfig()
    spacing_um = profiles.spacing_um

    def measure_block(heights: FloatArray) -> list[dict[str, float | None]]:
        primary = _compute_amplitude_parameters(level_profiles(heights))
        parameters = {f"P{suffix}": values for suffix, values in primary.items()}
        roughness_um = extract_roughness(heights, spacing_um, settings)
        parameters |= compute_r_parameters(roughness_um, spacing_um, settings.cutoff)
        return [
            {
                name: None if math.isnan(value) else float(f"{value:.7g}")
                for name, value in zip(parameters, row, strict=True)
            }
            for row in np.array(list(parameters.values())).T.tolist()
        ]

    with attach_error_source(profiles):
        sampling_points = _count_sampling_points(spacing_um, settings.cutoff)
    results = []
    for index, parameters in enumerate(map_profile_blocks(measure_block, profiles.lines)):
        sampling_length_count = len(profiles.lines[index]) // sampling_points
        metadata = profiles.get_result_fields(index) | {
            "notes": profiles.notes if sampling_length_count else [*profiles.notes, _SHORT_PROFILE_NOTE],
            "cutoff_um": settings.cutoff,
            "filtered": settings.filter,
            "sampling_lengths": sampling_length_count,
        }
        results.append(Roughness.model_validate(metadata | parameters))
    return results


def compute_r_parameters(
    roughness_um: FloatArray, spacing_um: float, cutoff_um: float
) -> dict[str, FloatArray]:
    """Compute the R parameters over the complete sampling lengths, centered on each profile.

    Parameters
    ----------
    roughness_um
        Filtered profiles, shape (profiles, points).
    spacing_um
        The distance between points.
    cutoff_um
        The sampling length. A shorter profile is evaluated as one sampling length.

    Returns
    -------
    dict
        The values of each parameter, shape (profiles,), with lengths in µm and NaN where undefined.
        Rt, Rdq and RSm cover the whole evaluation length, Rz1max is the maximum over the sampling
        lengths, and the others are means over them.
    """
    profile_count, point_count = roughness_um.shape
    sampling_points = min(point_count, _count_sampling_points(spacing_um, cutoff_um))
    start = point_count % sampling_points // 2
    evaluated = roughness_um[:, start : start + point_count // sampling_points * sampling_points]
    amplitudes = _compute_amplitude_parameters(evaluated.reshape(profile_count, -1, sampling_points))
    means = {f"R{suffix}": amplitudes[suffix].mean(axis=1) for suffix in ("a", "q", "p", "v", "sk", "ku")}
    rz = amplitudes["t"].mean(axis=1)
    return means | {
        "Rz": rz,
        "Rz1max": amplitudes["t"].max(axis=1),
        "Rt": np.ptp(evaluated, axis=1),
        "Rdq": np.sqrt(np.mean(_compute_slopes(evaluated) ** 2, axis=1)) / spacing_um,
        "RSm": _compute_mean_element_width(evaluated, rz) * spacing_um,
    }


def _count_sampling_points(spacing_um: float, cutoff_um: float) -> int:
    return math.floor(min(compute_points_per_cutoff(spacing_um, cutoff_um) * (1 + 1e-6), 1e15))


def _compute_amplitude_parameters(heights: FloatArray) -> dict[str, FloatArray]:
    """Reduce the last axis to the amplitude parameters, keyed by their suffixes."""
    squares = heights * heights
    rms = np.sqrt(squares.mean(axis=-1))
    scale = np.where(rms > _MIN_AMPLITUDE_UM, rms, np.nan)
    peak, valley = heights.max(axis=-1), -heights.min(axis=-1)
    return {
        "a": np.abs(heights).mean(axis=-1),
        "q": rms,
        "p": peak,
        "v": valley,
        "t": peak + valley,
        "sk": (squares * heights).mean(axis=-1) / scale**3,
        "ku": (squares * squares).mean(axis=-1) / scale**4,
    }


def _compute_slopes(z: FloatArray) -> FloatArray:
    """Return the height change per point, by the seven-point formula of ISO 4287."""
    if z.shape[1] < 7:
        return np.diff(z)
    return (z[:, 6:] - z[:, :-6] - 9 * (z[:, 5:-1] - z[:, 1:-5]) + 45 * (z[:, 4:-2] - z[:, 2:-4])) / 60


def _compute_mean_element_width(heights: FloatArray, rz: FloatArray) -> FloatArray:
    """Return the mean width in points of a profile element: a peak and a valley, each over 10% of `rz`."""
    widths = np.full(len(heights), np.nan)
    is_positive = heights > 0
    exceeds_threshold = np.abs(heights) > np.maximum(0.1 * rz, _MIN_AMPLITUDE_UM)[:, None]
    for row in range(len(heights)):
        indices = np.flatnonzero(exceeds_threshold[row])
        crossings = indices[1:][np.diff(is_positive[row, indices])]
        if element_count := max(len(crossings) - 1, 0) // 2:
            spans = crossings[2 * element_count :] - crossings[: -2 * element_count]
            widths[row] = np.mean(spans) / element_count
    return widths
