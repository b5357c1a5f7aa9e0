"""Detection of inclusions that are denser than anything in the training data."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy import ndimage, sparse

from plyscope.ct.artifacts.base import LabeledSlice, VoxelCounts
from plyscope.ct.artifacts.clipping import is_histogram_spike
from plyscope.ct.findings import MAX_LOCATIONS, Finding, VoxelBox
from plyscope.ct.imaging.morphology import compute_interior_mask, dilate_mask
from plyscope.ct.imaging.run_length import find_nonzero_indices
from plyscope.ct.intensity.statistics import IntensityStatistics
from plyscope.ct.intensity.transform import IntensityTransform
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, Mask

# A step of height 1 has about this amplitude in the coarsest difference-of-Gaussians band.
_BAND_RESPONSE_TO_STEP = 0.16
_MIN_THRESHOLD_SIGMAS = 7.0  # of the material's 3 × 3 means; Gaussian noise exceeds it once in 10¹² voxels
_MIN_THRESHOLD = 0.25  # cupping and weak artifacts stay below it, however low the noise
_MAX_TEXTURE_RATIO = 1.2
_MERGE_RADIUS_PX = 3
_HALO_RADIUS_PX = 8  # within it, the network may label the material around an inclusion as porous
_MAX_SECTIONS_PER_SLICE = 64
_MAX_SATURATED_FRACTION = 0.1


@dataclass(frozen=True)
class _Sections:
    """The inclusions in one slice. `boxes` has rows of (y, x) start and stop; `areas` are in voxels."""

    boxes: Array
    areas: Array
    total_area: int
    halo_porous_count: int
    is_truncated: bool


class InclusionCheck:
    """Finds specimen voxels whose 3 × 3 mean is too bright for the training data, and joins them in 3D.

    Parameters
    ----------
    transform
        The scan's intensity transform.
    training
        The training statistics, on the normalized scale. Bright features in them raise the threshold.
    level, noise
        The most frequent intensity in the specimen, and the standard deviation of its 3 × 3 means.
    texture_contrast
        The contrast that the texture at that level implies, in the scan's unit; 0 if it is unknown.
    """

    def __init__(
        self,
        transform: IntensityTransform,
        training: IntensityStatistics,
        level: float,
        noise: float,
        texture_contrast: float,
    ) -> None:
        # If most of the specimen is darker than the calibrated level, it is porous, or the calibration is
        # of a large inclusion. Only in the second case does it have the material's noise-to-contrast ratio.
        depth = transform.offset - level
        self._is_miscalibrated = (
            depth > _MIN_THRESHOLD / 2 * transform.scale
            and 0 < texture_contrast < _MAX_TEXTURE_RATIO * (transform.scale - depth)
        )
        if self._is_miscalibrated:
            transform = IntensityTransform(level, transform.scale - depth)
        tail = training.tails[1] * training.bands[-1] if training.tails and training.bands else 0.0
        noise_height = max(_MIN_THRESHOLD_SIGMAS * noise / transform.scale, _MIN_THRESHOLD)
        self._height = max(tail / _BAND_RESPONSE_TO_STEP, noise_height)
        # Saturation is normal if the training data has features that are much brighter than the noise.
        self._expects_saturation = self._height > 2 * noise_height
        self._height += max([0.0, *filter(None, training.levels)])
        self._threshold = transform.offset + self._height * transform.scale
        self._sections: dict[int, _Sections] = {}

    def add_slice(self, labeled: LabeledSlice) -> None:
        """Record the cross-sections of inclusions in the slice."""
        if not len(labeled.sample_indices):
            return
        is_dense = self._find_dense_pixels(labeled)
        if is_dense is None:
            return
        components, count = ndimage.label(dilate_mask(is_dense, _MERGE_RADIUS_PX))
        components *= is_dense
        areas = np.bincount(components[is_dense])[1:]
        boxes = np.array([(y.start, x.start, y.stop, x.stop) for y, x in ndimage.find_objects(components)])
        largest = np.argsort(-areas, kind="stable")[:_MAX_SECTIONS_PER_SLICE]
        halo_labels = labeled.labels[dilate_mask(is_dense, _HALO_RADIUS_PX)]
        self._sections[labeled.z] = _Sections(
            boxes[largest].astype(np.int32),
            areas[largest].astype(np.int32),
            int(areas.sum()),
            int(np.count_nonzero(labeled.porous_lookup[halo_labels])),
            count > len(largest),
        )

    def compute_findings(self, counts: VoxelCounts) -> list[Finding]:
        """Return one ``dense_inclusion`` finding, or none."""
        if not self._sections:
            return []
        sections = self._sections.values()
        count, locations = _join_sections(self._sections)
        voxel_count = sum(section.total_area for section in sections)
        center = ", ".join(
            str((a + b) // 2) for a, b in zip(locations[0].start, locations[0].stop, strict=True)
        )
        quantity = f"{'At least ' * any(section.is_truncated for section in sections)}{count:,}"
        message = (
            f"{quantity} {'inclusion is' if count == 1 else 'inclusions are'} denser than anything in the "
            f"model's training data, with {voxel_count:,} voxels in all. The largest is at z, y, x = "
            f"{center}. Check it for a foreign body or a bright artifact."
        )
        halo_porous_count = sum(section.halo_porous_count for section in sections)
        false_porous_count = counts.porous.sum() if self._is_miscalibrated else halo_porous_count
        return [
            Finding(
                code="dense_inclusion",
                message=message,
                max_overestimate_percent=counts.convert_to_percent(false_porous_count),
                max_underestimate_percent=counts.convert_to_percent(voxel_count),
                prevents_pass=True,
                count=count,
                locations=locations,
            )
        ]

    def _find_dense_pixels(self, labeled: LabeledSlice) -> Mask | None:
        """Return the pixels above the threshold, or in saturated patches; None if there are none."""
        image, is_dense = labeled.corrected, None
        # NumPy compares integers with a Python int in their own type, which is several times faster.
        threshold = int(np.floor(self._threshold)) if image.dtype.kind in "iu" else float(self._threshold)
        candidates = find_nonzero_indices(np.ascontiguousarray(image > threshold))
        if len(candidates):
            values = image.astype(np.float32) if image.dtype == np.float16 else image
            indices = _select_bright_neighborhoods(values, labeled.labels, candidates, self._threshold)
            if len(indices):
                is_dense = np.zeros(image.shape, bool)
                is_dense.ravel()[indices] = True
        elif not self._expects_saturation:
            is_dense = _find_saturated_patches(labeled)
        return is_dense


def _find_saturated_patches(labeled: LabeledSlice) -> Mask | None:
    """Return the 5 × 5 patches at the slice's ceiling, unless the material itself is saturated."""
    values = labeled.image.take(labeled.sample_indices)
    is_ceiling = values == values.max()
    if is_ceiling.mean() > _MAX_SATURATED_FRACTION or not is_histogram_spike(values, is_ceiling):
        return None
    cores = compute_interior_mask((labeled.image == values.max()) & (labeled.labels != OUTSIDE_LABEL), 2)
    return dilate_mask(cores, 2) if cores.any() else None


@numba.njit(cache=True, nogil=True)
def _select_bright_neighborhoods(image: Array, labels: Labels, candidates: Array, threshold: float) -> Array:
    """Return the flat `candidates` in the specimen whose 3 × 3 mean is above `threshold`."""
    row_count, column_count = image.shape
    is_selected = np.zeros(len(candidates), np.bool_)
    for index in range(len(candidates)):
        y, x = divmod(np.int64(candidates[index]), column_count)
        if labels[y, x] != OUTSIDE_LABEL:
            total = 0.0
            for dy in range(-1, 2):
                for dx in range(-1, 2):
                    total += image[min(max(y + dy, 0), row_count - 1), min(max(x + dx, 0), column_count - 1)]
            is_selected[index] = total > 9 * threshold
    return np.asarray(candidates[is_selected])


def _join_sections(sections_by_slice: dict[int, _Sections]) -> tuple[int, list[VoxelBox]]:
    """Join sections whose boxes are close in nearby slices; return the count, and the largest's boxes."""
    order = sorted(sections_by_slice)
    sections = [sections_by_slice[z] for z in order]
    lengths = [len(section.areas) for section in sections]
    first_ids, pairs = np.cumsum([0, *lengths]), [np.zeros((0, 2), int)]
    for index in range(1, len(order)):
        for other in range(max(index - _MERGE_RADIUS_PX, 0), index):
            if order[index] - order[other] <= _MERGE_RADIUS_PX:
                boxes, other_boxes = sections[index].boxes[:, None], sections[other].boxes
                gaps = np.maximum(boxes[..., :2] - other_boxes[:, 2:], other_boxes[:, :2] - boxes[..., 2:])
                pairs.append(np.argwhere(gaps.max(axis=2) <= _MERGE_RADIUS_PX) + first_ids[[index, other]])
    edges = np.concatenate(pairs).T
    graph = sparse.coo_array((np.ones(edges.shape[1], bool), tuple(edges)), (first_ids[-1],) * 2)
    count, ids = sparse.csgraph.connected_components(graph, directed=False)
    z, boxes = np.repeat(order, lengths), np.concatenate([section.boxes for section in sections])
    starts, stops = np.column_stack([z, boxes[:, :2]]), np.column_stack([z + 1, boxes[:, 2:]])
    volumes = np.bincount(ids, np.concatenate([section.areas for section in sections]))
    return count, [
        VoxelBox(start=starts[ids == i].min(axis=0).tolist(), stop=stops[ids == i].max(axis=0).tolist())
        for i in np.argsort(-volumes, kind="stable")[:MAX_LOCATIONS]
    ]
