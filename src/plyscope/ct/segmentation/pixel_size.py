"""The check of a scan's pixel size against a model's, and the resampling between them."""

from collections.abc import Sequence

import numpy as np

from plyscope.ct.bundle import CtManifest
from plyscope.ct.findings import Finding, create_domain_shift_finding
from plyscope.ct.imaging.morphology import compute_interior_mask, dilate_mask
from plyscope.ct.imaging.resampling import resize_image
from plyscope.ct.metrics.error_model import POROSITY_KEY, get_labels_by_key
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, VoxelSize

type Zoom = tuple[float, float]

NO_ZOOM: Zoom = (1.0, 1.0)
PIXEL_SIZE_TOLERANCE = 1.05  # pixel sizes within this factor of the model's are not resampled
MAX_DOWNSAMPLING = 4.0
MAX_UPSAMPLING = 1.5
PIXEL_SIZE_ASSUMED_CODE = "pixel_size_assumed"


def choose_zoom(
    voxel_size: VoxelSize | None, model_pixel_size: tuple[float, float] | None
) -> tuple[Zoom, list[Finding]]:
    """Choose the resampling from a scan's pixels to a model's.

    Parameters
    ----------
    voxel_size
        The scan's (z, y, x) voxel size in µm, if known.
    model_pixel_size
        The (y, x) pixel size of the training patches in µm, if known.

    Returns
    -------
    zoom
        The (y, x) resampling factors.
    findings
        A domain shift if the sizes differ too much.
    """
    if voxel_size is None or model_pixel_size is None:
        return NO_ZOOM, []
    zoom = voxel_size[1] / model_pixel_size[0], voxel_size[2] / model_pixel_size[1]
    if not all(1 / MAX_DOWNSAMPLING <= factor <= MAX_UPSAMPLING for factor in zoom):
        clause = (
            f"the pixel size is {voxel_size[1]:.4g} × {voxel_size[2]:.4g} µm, but only "
            f"{1 / MAX_DOWNSAMPLING:g} to {MAX_UPSAMPLING:g} times the model's {model_pixel_size[1]:.4g} µm "
            "can be resampled"
        )
        return NO_ZOOM, [create_domain_shift_finding([clause])]
    if all(1 / PIXEL_SIZE_TOLERANCE <= factor <= PIXEL_SIZE_TOLERANCE for factor in zoom):
        return NO_ZOOM, []
    return zoom, []


def zoom_image(image: Array, zoom: Zoom) -> Array:
    """Resample a (rows, columns) `image` by the (y, x) factors `zoom`."""
    shape = tuple(max(round(length * factor), 1) for length, factor in zip(image.shape, zoom, strict=True))
    return resize_image(image, shape)


def create_assumption_finding(manifest: CtManifest, labels: Sequence[Labels]) -> Finding:
    """Create the finding for a scan whose pixel size cannot be compared with the model's.

    The domain-shift test detects finer pixels by the texture. Coarser pixels can have the same texture, but
    hide the smallest pores. With pixels up to twice the model's, those have less volume than the pores that
    are still detected and under three pixels thick, which therefore bound the underestimate.

    Parameters
    ----------
    manifest
        The model's manifest.
    labels
        The labels of the sample images.

    Returns
    -------
    Finding
        A bounded finding with `PIXEL_SIZE_ASSUMED_CODE`.
    """
    model_pixel_size, thin_count = manifest.pixel_size_um, 0
    pore_labels = get_labels_by_key(manifest.phases).get(POROSITY_KEY, range(1, len(manifest.phases)))
    for image_labels in labels:
        is_pore = np.isin(image_labels, pore_labels)
        thin_count += int(np.count_nonzero(is_pore & ~dilate_mask(compute_interior_mask(is_pore, 1), 1)))
    pixel_count = sum(np.count_nonzero(image_labels != OUTSIDE_LABEL) for image_labels in labels)
    thin_percent = float(100 * thin_count / max(pixel_count, 1))
    if model_pixel_size is None:
        cause = "The model has no pixel size, so the scan's is assumed to be that of the training patches"
        hint = "Train with --voxel-size, and give the scan's if its file has none"
    else:
        cause = f"The scan has no voxel size, so it is assumed to be the model's {model_pixel_size[1]:.4g} µm"
        hint = "Give --voxel-size"
    return Finding(
        code=PIXEL_SIZE_ASSUMED_CODE,
        message=(
            f"{cause}. Larger pixels would hide small pores, which adds {thin_percent:.2f} points to the "
            f"upper bounds. {hint}."
        ),
        max_overestimate_percent=0,
        max_underestimate_percent=thin_percent,
    )
