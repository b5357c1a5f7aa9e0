"""Sampling of windows from the specimen, for calibration."""

from dataclasses import dataclass

import numpy as np

from plyscope.core.errors import InputError
from plyscope.ct.imaging.tiling import split_into_windows
from plyscope.ct.specimen.detection import Specimen
from plyscope.ct.specimen.levels import select_probe_slices
from plyscope.ct.specimen.outline import compute_core_mask
from plyscope.ct.types import Array, Mask
from plyscope.ct.volume import Scan

WINDOW_SIZE_PX = 128
_SAMPLE_PIXELS = 48 * WINDOW_SIZE_PX**2
_MAX_SLICE_COUNT = 48


@dataclass(frozen=True)
class SampleWindow:
    """A rectangle of a slice: its `image`, the specimen's `mask` in it, and its `index` in the slice."""

    image: Array
    mask: Mask
    index: tuple[slice, ...]


def sample_windows(scan: Scan, specimen: Specimen) -> list[SampleWindow]:
    """Sample windows from the whole specimen, deterministically.

    Parameters
    ----------
    scan
        The scan.
    specimen
        Its specimen.

    Returns
    -------
    list of SampleWindow
        Windows of about `WINDOW_SIZE_PX` a side, in order of z. Those that are at least 30% specimen are
        preferred. Small slices are sampled more densely along z.

    Raises
    ------
    InputError
        If the specimen is empty in all sampled slices.
    """
    slices, slice_pixels = specimen.slices, scan.shape[1] * scan.shape[2]
    slice_count = max(
        len(select_probe_slices(scan, slices)),
        min(len(slices), _MAX_SLICE_COUNT, _SAMPLE_PIXELS // slice_pixels),
    )
    samples, rng = [], np.random.default_rng(0)
    for slice_number in range(slice_count):
        z = slices[int((slice_number + 0.5) * len(slices) / slice_count)]
        image = scan[z]
        mask = specimen.get_mask(z, image)
        mask = np.ones(image.shape, bool) if mask is None else mask
        if specimen.borders_air and (core := compute_core_mask(mask)).any():
            mask = core
        if not mask.any() or image.min() == image.max():
            continue
        rows, columns = (slice(*np.flatnonzero(mask.any(axis=axis))[[0, -1]] + [0, 1]) for axis in (1, 0))
        windows = split_into_windows(rows, columns, WINDOW_SIZE_PX)
        order = sorted(rng.permutation(len(windows)), key=lambda i: bool(mask[windows[i]].mean() < 0.3))
        window_count = max(round(_SAMPLE_PIXELS / slice_count / mask[windows[0]].size), 1)
        selected = [windows[i] for i in sorted(order[:window_count]) if mask[windows[i]].any()]
        samples += [SampleWindow(image[index].copy(), mask[index].copy(), index) for index in selected]
    if not samples:
        raise InputError("no specimen is left to inspect", scan.source, "Check --box, --mask and --margin")
    return samples
