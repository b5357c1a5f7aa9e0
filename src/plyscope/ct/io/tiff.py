"""TIFF stacks: plain, ImageJ (also above 4 GB), OME and BigTIFF."""

import math
import operator
import re
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from plyscope.core.errors import InputError
from plyscope.ct.io.raw import create_slice_reader
from plyscope.ct.io.tiff_calibration import read_voxel_size
from plyscope.ct.io.tiff_errors import wrap_tifffile_errors
from plyscope.ct.types import Array
from plyscope.ct.volume import (
    DAMAGED_FILE_HINT,
    MAX_SIDE_PX,
    MAX_SLICES,
    Scan,
    convert_to_grayscale,
    create_scan_from_array,
    format_shape,
    validate_shape,
)

type _Page = tifffile.TiffPage | tifffile.TiffFrame

_OME_SLICE_COUNT = re.compile(r'Size[ZT]="(\d+)"')
_MAX_PAGE_SAMPLES = 4 * MAX_SIDE_PX**2  # an RGBA image of the largest size


@dataclass(frozen=True)
class _Header:
    """The values that the reader needs from the first page."""

    plane_shape: tuple[int, int]
    axes: str
    samples_per_pixel: int
    is_min_white: bool
    declared_slice_count: int
    imagej_metadata: dict[str, Any]


@dataclass(frozen=True)
class _Series:
    """The values that the reader needs from one of tifffile's series."""

    axes: str
    shape: tuple[int, ...]
    page_shape: tuple[int, ...]
    dtype: np.dtype[Any]
    is_reduced: bool  # a thumbnail or a pyramid level
    is_truncated: bool  # ImageJ's layout for large stacks, where only the first page has a header
    data_offset: int | None  # None unless the voxels are contiguous and uncompressed


def open_tiff(path: Path) -> Scan:
    """Open a TIFF file as a scan. The file stays open until the scan is garbage-collected.

    Parameters
    ----------
    path
        The file.

    Returns
    -------
    Scan
        The scan, with the file's calibration and ImageJ's ``Info`` text.

    Raises
    ------
    InputError
        If the file is damaged or truncated, or is not a single greyscale z-stack.
    """
    tiff = _open_tiff_file(path)
    try:
        scan = _create_scan(tiff, path)
    except BaseException:
        tiff.close()
        raise
    weakref.finalize(scan, tiff.close)
    return scan


def read_tiff_values(path: Path) -> Array:
    """Read the stored values of a single-image TIFF file, without applying a palette or an inversion.

    Parameters
    ----------
    path
        The file, such as a mask.

    Returns
    -------
    Array
        Shape (rows, columns), with more axes if the file has channels or several pages.

    Raises
    ------
    InputError
        If the file is damaged, or larger than one image may be.
    """
    with _open_tiff_file(path) as tiff:
        _read_header(tiff, path)
        if (size := math.prod(shape := _read_series(tiff, path)[0].shape)) > _MAX_PAGE_SAMPLES:
            cause = f"has {size:,} samples (shape {format_shape(shape)}); the limit is {_MAX_PAGE_SAMPLES:,}"
            raise InputError(cause, path, "Save one image per file")
        with wrap_tifffile_errors(path):
            pages = [page for page in tiff.series[0] if page is not None]
        _validate_segments(tiff, pages, path)
        with wrap_tifffile_errors(path):
            return tiff.asarray()


def _open_tiff_file(path: Path) -> tifffile.TiffFile:
    with wrap_tifffile_errors(path):
        return tifffile.TiffFile(path, _multifile=False)  # OME-XML can name other files; never open them


def _create_scan(tiff: tifffile.TiffFile, path: Path) -> Scan:
    header = _read_header(tiff, path)
    _validate_page_chain(tiff, path)
    all_series = _read_series(tiff, path)
    pages = _list_slice_pages(tiff, all_series, path)
    series = all_series[0]
    series_slice_count = math.prod(series.shape) // (math.prod(header.plane_shape) * header.samples_per_pixel)
    shape = (max(series_slice_count, len(pages)), *header.plane_shape)
    if shape[0] < header.declared_slice_count:
        cause = f"is truncated: it holds {shape[0]} of {header.declared_slice_count} slices"
        raise InputError(cause, path, DAMAGED_FILE_HINT)

    if header.axes == "SYX" and shape[0] == 1 and series.dtype != np.uint8:
        # tifffile saves an array of three or four slices as the planes of one colour image.
        _validate_segments(tiff, pages, path)
        with wrap_tifffile_errors(path):
            volume = tiff.pages.first.asarray()
        return replace(
            create_scan_from_array(volume, path), voxel_size=read_voxel_size(tiff, path), files=[path]
        )

    needs_conversion = header.samples_per_pixel > 1 or header.is_min_white
    if not needs_conversion and len(all_series) == 1 and series.data_offset is not None:
        read_slice = create_slice_reader(
            path, shape, series.dtype.newbyteorder(tiff.byteorder), series.data_offset
        )
    else:
        read_slice = _create_page_reader(tiff, header, pages, path)
    info = str(header.imagej_metadata.get("Info", ""))
    return Scan(path, shape, series.dtype, read_slice, read_voxel_size(tiff, path), [path], info)


def _read_header(tiff: tifffile.TiffFile, path: Path) -> _Header:
    """Read the first page and validate its size, before tifffile allocates anything for it."""
    with wrap_tifffile_errors(path):
        page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
        slice_counts = [int(imagej.get("images", 1)), *map(int, _OME_SLICE_COUNT.findall(page.description))]
        header = _Header(
            plane_shape=(int(page.imagelength), int(page.imagewidth)),
            axes=page.axes,
            samples_per_pixel=int(page.samplesperpixel),
            is_min_white=bool(page.photometric == tifffile.PHOTOMETRIC.MINISWHITE),
            declared_slice_count=max(*slice_counts, 1),
            imagej_metadata=imagej,
        )
    validate_shape((header.declared_slice_count, *header.plane_shape), path)
    if header.samples_per_pixel < 1:
        raise InputError(f"has {header.samples_per_pixel} samples per pixel", path, DAMAGED_FILE_HINT)
    return header


def _validate_page_chain(tiff: tifffile.TiffFile, path: Path) -> None:
    """Require the chain of pages to end with a zero offset. In a truncated file it points past the end."""
    with wrap_tifffile_errors(path):
        page_count, position = len(tiff.pages), tiff.pages.next_page_offset
        tiff.filehandle.seek(position or 0)
        next_offset = tiff.filehandle.read(tiff.tiff.offsetsize)
    validate_shape((page_count, 1, 1), path)
    if position is None or next_offset != bytes(tiff.tiff.offsetsize):
        raise InputError(f"is truncated or damaged after page {page_count}", path, DAMAGED_FILE_HINT)


def _read_series(tiff: tifffile.TiffFile, path: Path) -> list[_Series]:
    with wrap_tifffile_errors(path):
        all_series = [
            _Series(
                axes=series.axes,
                shape=tuple(map(int, series.shape)),
                page_shape=series.keyframe.shape,
                dtype=np.dtype(series.dtype),
                is_reduced=bool(series.keyframe.is_reduced),
                is_truncated=series.is_truncated,
                data_offset=None if series.dataoffset is None else operator.index(series.dataoffset),
            )
            for series in tiff.series
        ]
    if not all_series or any(len(series.axes) != len(series.shape) for series in all_series):
        raise InputError("holds no consistent image series", path, DAMAGED_FILE_HINT)
    return all_series


def _list_slice_pages(tiff: tifffile.TiffFile, all_series: list[_Series], path: Path) -> list[_Page]:
    """List the pages of all full-resolution series. A file written slice by slice has one per slice."""
    stacks = {index: series for index, series in enumerate(all_series) if not series.is_reduced}
    _validate_stacks(list(stacks.values()), tiff.is_ome, path)
    if len(all_series) == 1 and all_series[0].data_offset is not None and all_series[0].is_truncated:
        return [tiff.pages.first]
    with wrap_tifffile_errors(path):
        pages = [page for index in stacks for page in tiff.series[index].pages][: MAX_SLICES + 1]
    if None in pages:
        raise InputError("lacks slices that its OME header declares", path, "Export it as a single file")
    return [page for page in pages if page is not None]


def _validate_stacks(stacks: list[_Series], is_ome: bool, path: Path) -> None:
    """Require the series to form one greyscale z-stack."""
    if not stacks:
        raise InputError("holds no full-resolution image", path, DAMAGED_FILE_HINT)
    for series in stacks:
        sizes = {
            axis: size for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"
        }
        if sizes.get("T", 1) > 1:
            cause = f"is a time series of {sizes['T']} frames, not a z-stack"
            raise InputError(cause, path, "If its frames are slices, save it again as a z-stack")
        # tifffile's ImageJ writer labels the slices of a plain 3-D array as channels.
        if sum(size > 1 for size in sizes.values()) > 1 or (is_ome and sizes.get("C", 1) > 1):
            raise InputError(
                f"has several channels (axes {series.axes})", path, "Export one greyscale z-stack"
            )
        if (series.page_shape, series.dtype) != (stacks[0].page_shape, stacks[0].dtype):
            layouts = " and ".join(f"{format_shape(s.page_shape)} {s.dtype}" for s in (stacks[0], series))
            raise InputError(f"slices differ in shape or dtype: {layouts}", path, "Export one stack")
    if len(stacks) > 1 and is_ome:
        raise InputError(f"holds {len(stacks)} separate images", path, "Export the one to inspect")


def _validate_segments(tiff: tifffile.TiffFile, pages: list[_Page], path: Path) -> None:
    """Check the strips or tiles of each page, so that a damaged tag cannot cause a huge allocation."""
    for page in pages:
        with wrap_tifffile_errors(path):
            end_offset = int(max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))))
            sample_count = int(max(page.size, math.prod(page.chunks)))
        if end_offset > tiff.filehandle.size:
            raise InputError(f"is truncated at slice {page.index}", path, DAMAGED_FILE_HINT)
        if sample_count > _MAX_PAGE_SAMPLES:
            cause = (
                f"slice {page.index} declares {sample_count:,} samples; the limit is {_MAX_PAGE_SAMPLES:,}"
            )
            raise InputError(cause, path, DAMAGED_FILE_HINT)


def _create_page_reader(
    tiff: tifffile.TiffFile, header: _Header, pages: list[_Page], path: Path
) -> Callable[[int], Array]:
    """Return a thread-safe function that decodes one page to intensities."""
    _validate_segments(tiff, pages, path)
    tiff.filehandle.set_lock(True)
    is_inverted = header.is_min_white and not header.imagej_metadata

    def read_slice(z: int, /) -> Array:
        with wrap_tifffile_errors(path, f"a TIFF file at slice {z}"):
            image = pages[z].asarray(lock=tiff.filehandle.lock, maxworkers=1)
            if header.samples_per_pixel > 1:
                image = np.moveaxis(image, header.axes.index("S"), -1)
        if header.samples_per_pixel > 1:
            return convert_to_grayscale(image, path)
        return ~image if is_inverted and image.dtype.kind in "bu" else image

    read_slice(0)  # reports colour and unsupported compression when the scan is opened
    return read_slice
