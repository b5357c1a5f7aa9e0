"""Loading of a dataset directory with the layout ``<class>/<specimen file>``."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from plyscope.core.errors import InputError
from plyscope.core.io.hashing import hash_file, hash_json
from plyscope.core.progress import track_progress
from plyscope.tape.config import MIN_WINDOW_POINTS, ContactConfig, DatasetConfig
from plyscope.tape.datasets.dataset import UNKNOWN_CLASS, TapeDataset
from plyscope.tape.io.registry import read_profiles
from plyscope.tape.preprocessing.resampling import count_resampled_points
from plyscope.tape.preprocessing.windows import (
    WindowGeometry,
    Windows,
    check_geometry_compatibility,
    extract_windows,
)
from plyscope.tape.profiles import Profiles, attach_error_source
from plyscope.tape.types import FloatArray, IntArray

MIN_WINDOWS_PER_CLASS = 6
_MAX_DEFAULT_WINDOW_POINTS = 1000
_LAYOUT_HINT = "Use the layout <class>/<specimen file>"


def list_specimen_files(directory: Path) -> dict[str, list[Path]]:
    """List a dataset's files, except hidden files, READMEs, and system and lock files.

    Parameters
    ----------
    directory
        The dataset directory.

    Returns
    -------
    dict
        The paths by class name. Both are in natural sort order.

    Raises
    ------
    InputError
        If `directory` is not a directory, or has no subdirectories.
    """
    if not directory.is_dir():
        raise InputError("is not a directory", directory, _LAYOUT_HINT)
    paths_by_class = {path.name: _list_entries(path) for path in _list_entries(directory) if path.is_dir()}
    if not paths_by_class:
        raise InputError("has no class directories", directory, _LAYOUT_HINT)
    return paths_by_class


def _list_entries(directory: Path) -> list[Path]:
    return natsorted(
        path
        for path in directory.iterdir()
        if not path.name.startswith((".", "~$", "__MACOSX"))
        and path.name.lower() not in ("thumbs.db", "desktop.ini")
        and path.stem.lower() != "readme"
    )


def compute_profile_fingerprint(heights_um: FloatArray) -> str | None:
    """Hash a profile so that its copies match, whatever their height offset or the unit of their file.

    Parameters
    ----------
    heights_um
        Shape (points,).

    Returns
    -------
    str or None
        16 hexadecimal digits, or None for a flat profile.

    Examples
    --------
    >>> heights_um = np.array([0.1, 0.4, 0.2])
    >>> compute_profile_fingerprint(heights_um) == compute_profile_fingerprint(heights_um + 50)
    True
    """
    # The offset of 0.123 keeps decimal data away from rounding ties.
    differences = np.rint(np.diff(heights_um) * 1e4 + 0.123).astype(np.int64)
    return hashlib.sha256(differences.tobytes()).hexdigest()[:16] if differences.any() else None


def load_dataset(directory: Path, config: DatasetConfig) -> TapeDataset:
    """Read every specimen, extract windows of one geometry, and simulate their DIC curves.

    Parameters
    ----------
    directory
        The dataset directory.
    config
        The settings for reading, filtering and windowing.

    Returns
    -------
    TapeDataset
        Up to `config.max_windows` evenly spaced windows per specimen.

    Raises
    ------
    InputError
        If a file is unreadable or does not fit the geometry, a profile occurs in two files, or a class is
        named ``unknown`` or has fewer than `MIN_WINDOWS_PER_CLASS` windows.
    """
    paths_by_class = list_specimen_files(directory)
    for name, class_paths in paths_by_class.items():
        if not class_paths:
            raise InputError("has no specimen files", directory / name, "Add files, or remove the directory")
        if name.lower() == UNKNOWN_CLASS:
            cause = f"the class name {name!r} is reserved for tapes that match no class"
            raise InputError(cause, directory / name, "Rename the directory")
    paths = [path for class_paths in paths_by_class.values() for path in class_paths]
    specimens = _read_specimens(paths, config)
    geometry = _resolve_geometry(specimens, config)
    specimen_windows = [_sample_windows(profiles, geometry, config.max_windows) for profiles in specimens]

    specimen_indices = np.repeat(np.arange(len(specimens)), list(map(len, specimen_windows)))
    specimen_labels = np.repeat(np.arange(len(paths_by_class)), list(map(len, paths_by_class.values())))
    labels = specimen_labels[specimen_indices]
    for name, window_count in zip(paths_by_class, np.bincount(labels), strict=True):
        if window_count < MIN_WINDOWS_PER_CLASS:
            cause = f"has {window_count} windows, too few to split (minimum {MIN_WINDOWS_PER_CLASS})"
            hint = f"Give each class at least {MIN_WINDOWS_PER_CLASS} profiles"
            raise InputError(cause, directory / name, hint)
    file_hashes = {path.relative_to(directory).as_posix(): hash_file(path) for path in paths}
    return TapeDataset(
        windows=_concatenate_windows(specimen_windows),
        labels=labels,
        specimen_indices=specimen_indices,
        classes=list(paths_by_class),
        specimen_files=list(file_hashes),
        geometry=geometry,
        is_synthetic=any(profiles.synthetic for profiles in specimens),
        hash=hash_json(file_hashes),
    )


def _read_specimens(paths: list[Path], config: DatasetConfig) -> list[Profiles]:
    """Read up to `config.max_windows` profiles per file, and reject profiles that occur in two files."""
    specimens = []
    paths_by_fingerprint: dict[str, Path] = {}
    with track_progress("Reading", len(paths), "file") as advance:
        for path in paths:
            profiles = read_profiles(path, config)
            for fingerprint in filter(None, map(compute_profile_fingerprint, profiles.lines)):
                if (first_path := paths_by_fingerprint.setdefault(fingerprint, path)) != path:
                    hint = "Remove the duplicate, which could leak training data into the test set"
                    raise InputError(f"contains a profile that is also in {first_path}", path, hint)
            indices = _sample_evenly(len(profiles), config.max_windows)
            lines = [profiles.lines[index].copy() for index in indices]  # a view would retain the whole scan
            specimens.append(
                replace(profiles, lines=lines, names=[profiles.names[index] for index in indices])
            )
            advance(1)
    return specimens


def _sample_evenly(item_count: int, max_count: int) -> IntArray:
    """Return up to `max_count` evenly spaced indices below `item_count`."""
    return np.rint(np.linspace(0, item_count - 1, min(item_count, max_count))).astype(np.int64)


def _resolve_geometry(specimens: list[Profiles], config: DatasetConfig) -> WindowGeometry:
    # The default is the coarsest spacing, since a network would recognize a class by upsampling artifacts.
    spacing_um = config.model_spacing or max(profiles.spacing_um for profiles in specimens)

    def count_min_points(profiles: Profiles) -> int:
        return count_resampled_points(min(map(len, profiles.lines)), profiles.spacing_um, spacing_um)

    shortest_specimen = min(specimens, key=count_min_points)
    point_count = config.points or min(count_min_points(shortest_specimen), _MAX_DEFAULT_WINDOW_POINTS)
    if point_count < MIN_WINDOW_POINTS:
        cause = f"has a profile of {point_count} points at the dataset's spacing of {spacing_um:g} µm"
        hint = f"Give profiles of at least {MIN_WINDOW_POINTS} points at this spacing"
        raise InputError(cause, shortest_specimen.source, hint)
    contact = ContactConfig(**config.model_dump(include=set(ContactConfig.model_fields)))
    return WindowGeometry(spacing_um=spacing_um, points=point_count, contact=contact)


def _sample_windows(profiles: Profiles, geometry: WindowGeometry, max_count: int) -> Windows:
    check_geometry_compatibility(profiles, geometry)
    with attach_error_source(profiles):
        windows = extract_windows(profiles.lines, profiles.spacing_um, geometry)
    return windows.select_rows(_sample_evenly(len(windows), max_count))


def _concatenate_windows(specimen_windows: list[Windows]) -> Windows:
    return Windows(
        leveled=np.concatenate([windows.leveled for windows in specimen_windows]),
        roughness=np.concatenate([windows.roughness for windows in specimen_windows]),
        curves=[curve for windows in specimen_windows for curve in windows.curves],
        profile_indices=np.concatenate([windows.profile_indices for windows in specimen_windows]),
    )
