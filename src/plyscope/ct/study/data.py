"""The study's training and evaluation data, which is loaded once and sent to every worker."""

import hashlib
import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from plyscope.core.errors import InputError
from plyscope.core.io.hashing import hash_files, hash_json
from plyscope.ct.config import ReadConfig
from plyscope.ct.datasets.loading import load_dataset
from plyscope.ct.datasets.patch import Dataset, Patch, count_labels, tile_patch
from plyscope.ct.io.registry import open_scan
from plyscope.ct.study.config import StudyConfig, StudyInputs
from plyscope.ct.training.preparation import PreparedDataset, prepare_dataset
from plyscope.ct.types import Array, VoxelSize
from plyscope.ct.volume import Scan

_MAX_SAMPLING_ATTEMPTS = 200
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScanSection:
    """The central slices of a scan, which the study measures. Unlike an open `Scan`, it can be pickled.

    Attributes
    ----------
    path, read_config
        The scan, and how to read it.
    slice_indices
        The section's slices in the scan.
    scan_shape
        The shape of the whole scan, as (slices, rows, columns).
    voxel_size
        The voxel size in µm, if known.
    hash
        The hash of the scan's files, `read_config` and `slice_indices`.
    middle_slice
        The section's middle slice, with shape (rows, columns).
    voxels
        The section's voxels, if they are in memory. Otherwise they are read from `path`.
    """

    path: Path
    read_config: ReadConfig
    slice_indices: range
    scan_shape: tuple[int, int, int]
    voxel_size: VoxelSize | None
    hash: str
    middle_slice: Array
    voxels: Array | None = None

    @classmethod
    def from_path(cls, path: Path, read_config: ReadConfig, max_slice_count: int | None) -> Self:
        """Select and hash the central slices of a scan.

        Parameters
        ----------
        path, read_config
            The scan, and how to read it.
        max_slice_count
            The maximum number of slices, or None for all.

        Returns
        -------
        ScanSection
            The section, with only its middle slice in memory.
        """
        scan = open_scan(path, read_config)
        slice_count = min(max_slice_count or len(scan), len(scan))
        indices = range((len(scan) - slice_count) // 2, (len(scan) + slice_count) // 2)
        digest = hash_json([hash_files(scan.files), read_config.model_dump(), indices.start, slice_count])
        middle_slice = scan[indices[slice_count // 2]]
        return cls(path.resolve(), read_config, indices, scan.shape, scan.voxel_size, digest, middle_slice)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the section, as (slices, rows, columns)."""
        return len(self.slice_indices), *self.scan_shape[1:]

    def open_scan(self) -> Scan:
        """Return the section as a scan."""
        if self.voxels is not None:
            return Scan(self.path, self.shape, self.voxels.dtype, self.voxels.__getitem__, self.voxel_size)
        scan = open_scan(self.path, self.read_config)
        return replace(scan, shape=self.shape, read_slice=lambda z: scan.read_slice(self.slice_indices[z]))

    def load_voxels(self) -> Self:
        """Return a copy that holds its voxels in memory."""
        scan = self.open_scan()
        return replace(self, voxels=np.fromiter(scan, (scan[0].dtype, scan.shape[1:]), len(scan)))


@dataclass(frozen=True)
class StudyData:
    """Everything that the trials and their scoring read.

    Attributes
    ----------
    dataset
        The whole dataset, as loaded.
    training_sets
        The sampled and normalized training sets, by size. All have the same control patches.
    training_set_hashes
        By size, the hash of the training and control patches that a trial uses.
    hash
        The hash of the phases and of all patches.
    scan, scan_labels
        The scan for the particle statistics, and its ground truth, if there are any.
    """

    dataset: Dataset
    training_sets: dict[int, PreparedDataset]
    training_set_hashes: dict[int, str]
    hash: str
    scan: ScanSection | None
    scan_labels: ScanSection | None

    @property
    def regions(self) -> dict[str, list[Patch]]:
        """The patches to score, by region: the test regions, or the control set if there are none."""
        return self.dataset.test or {"control": self.dataset.control}

    @property
    def region_patches(self) -> list[Patch]:
        """The patches of all `regions`."""
        return [patch for patches in self.regions.values() for patch in patches]

    @property
    def preview_region(self) -> str:
        """The name of the middle region, from which the report shows a patch."""
        return list(self.regions)[len(self.regions) // 2]

    @property
    def preview_patch(self) -> Patch:
        """The middle patch of `preview_region`."""
        patches = self.regions[self.preview_region]
        return patches[len(patches) // 2]

    def load_scan_voxels(self) -> Self:
        """Return a copy with the scan in memory, for workers that cannot access its files."""
        return replace(self, scan=self.scan and self.scan.load_voxels())


def load_study_data(inputs: StudyInputs, config: StudyConfig) -> StudyData:
    """Load the dataset and the scan, and sample the training sets.

    A training set depends only on its size and on the seed. Sizes above the number of available patches
    are dropped with a warning; if none remains, there is one set with all patches.

    Parameters
    ----------
    inputs
        The paths of the dataset and the scan.
    config
        The set sizes, the patch size and the seed.

    Returns
    -------
    StudyData
        The data.

    Raises
    ------
    InputError
        If an input is unreadable, no sample contains every phase, or the scan and its ground truth differ
        in shape.
    """
    dataset = load_dataset(inputs.dataset)
    phase_count, train_tiles = len(dataset.phases), _tile_patches(dataset.train, config.patch_size)
    sizes = [size for size in dict.fromkeys(config.set_size) if size <= len(train_tiles)]
    sizes = sizes or [len(train_tiles)]
    if set(sizes) != set(config.set_size):
        log.warning("There are only %d training patches, so the set sizes are %s.", len(train_tiles), sizes)
    training_sets, training_set_hashes = {}, {}
    for size in sizes:
        train_sample = _sample_patches(train_tiles, size, phase_count, [config.seed, size])
        prepared = prepare_dataset(replace(dataset, train=train_sample))
        control_tiles = _tile_patches(prepared.control, config.patch_size)
        control_size = min(config.control_size, len(control_tiles))
        control_sample = _sample_patches(control_tiles, control_size, phase_count, [config.seed, 0])
        training_sets[size] = replace(prepared, control=control_sample)
        training_set_hashes[size] = hash_json([_hash_patches(prepared.train), _hash_patches(control_sample)])
    splits = {"train": dataset.train, "control": dataset.control}
    splits |= {f"test/{name}": patches for name, patches in dataset.test.items()}
    digest = hash_json([dataset.phases, {name: _hash_patches(patches) for name, patches in splits.items()}])
    scan, scan_labels = _load_scan_sections(inputs, config.scan_slices)
    return StudyData(dataset, training_sets, training_set_hashes, digest, scan, scan_labels)


def _tile_patches(patches: list[Patch], tile_size: int) -> list[Patch]:
    return [tile for patch in patches for tile in tile_patch(patch, tile_size)]


def _sample_patches(patches: list[Patch], sample_size: int, phase_count: int, seed: list[int]) -> list[Patch]:
    """Sample without replacement, and repeat until the sample contains every phase."""
    rng = np.random.default_rng(seed)
    for _ in range(_MAX_SAMPLING_ATTEMPTS):
        sample = [patches[index] for index in np.sort(rng.choice(len(patches), sample_size, replace=False))]
        if count_labels(sample, phase_count).all():
            return sample
    cause = f"none of {_MAX_SAMPLING_ATTEMPTS} random samples of {sample_size} patch(es) contains every phase"
    raise InputError(cause, patches[0].path.parent, "Increase --set-size, --control-size or --patch-size")


def _hash_patches(patches: Iterable[Patch]) -> str:
    """The digest is part of a study directory's stored identity, so it must not change between releases."""
    digest = hashlib.sha256()
    for patch in patches:
        image = patch.image
        metadata = patch.path.name, image.shape, image.dtype.name, patch.voxel_size, patch.synthetic
        digest.update(ascii(metadata).encode() + image.tobytes() + patch.labels.tobytes())
    return digest.hexdigest()


def _load_scan_sections(
    inputs: StudyInputs, max_slice_count: int | None
) -> tuple[ScanSection | None, ScanSection | None]:
    """Return the scan and its ground truth, from `inputs` or from their default paths in the dataset."""
    path = inputs.scan or inputs.dataset / "scans" / "validation.tif"
    if not (inputs.scan or inputs.scan_labels or path.exists()):
        return None, None
    read_config = ReadConfig(**inputs.model_dump(include=set(ReadConfig.model_fields)))
    scan = ScanSection.from_path(path, read_config, max_slice_count)
    default_labels_path = inputs.dataset / "labels" / path.name
    is_in_dataset = path.resolve().parent == (inputs.dataset / "scans").resolve()
    if not (inputs.scan_labels or (is_in_dataset and default_labels_path.exists())):
        return scan, None
    labels = ScanSection.from_path(inputs.scan_labels or default_labels_path, ReadConfig(), max_slice_count)
    if labels.scan_shape != scan.scan_shape:
        cause = f"has shape {labels.scan_shape}, but the scan has shape {scan.scan_shape}"
        raise InputError(cause, labels.path)
    return scan, replace(labels, voxel_size=scan.voxel_size)
