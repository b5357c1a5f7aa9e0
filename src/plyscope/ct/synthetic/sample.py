"""The built-in synthetic CT sample: scans, their exact labels, and patches in the dataset layout."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from plyscope.ct.io.writers import write_tiff_stack
from plyscope.ct.phases import DEFAULT_PHASES
from plyscope.ct.synthetic.phantom import (
    DRY_LABEL,
    VOID_LABEL,
    VOXEL_SIZE_UM,
    apply_specimen_mask,
    generate_laminate,
)
from plyscope.ct.synthetic.scanner import ScannerModel, simulate_scan
from plyscope.ct.types import Labels
from plyscope.ct.volume import SYNTHETIC_MARKER

PATCH_SIZE_PX = 128
_SCAN_SIDE_PX = 3 * PATCH_SIZE_PX
_MAX_PATCH_OFFSET_PX = _SCAN_SIDE_PX - PATCH_SIZE_PX
_VOXEL_SIZE = (VOXEL_SIZE_UM, VOXEL_SIZE_UM, VOXEL_SIZE_UM)
_SEED = 2024
# With this seed, the 1% region has enough dark dry cores to be as hard for thresholds as the paper's.
_VALIDATION_SEED = 2033
_REGION_VOID_FRACTIONS = (0.0107, 0.0609, 0.264)  # those of the paper's three regions
_REGION_DRY_FRACTION = 0.19
_REGION_SLICES = range(10, 30)
# For each training scan, the void fractions and the dry fractions of its zones along x.
_TRAINING_FRACTIONS = (
    ((0.01, 0.06, 0.25), (0.19, 0.19, 0.17)),
    ((0.006, 0.02, 0.1), (0.01, 0.2, 0.12)),
)
# For each split, the patches per training scan and the inclusive range of their first row. Features are
# elongated in z, so the control patches come from rows that no training patch covers.
_SPLIT_LAYOUTS = {
    "train": (50, 0, PATCH_SIZE_PX),
    "control": (10, _MAX_PATCH_OFFSET_PX, _MAX_PATCH_OFFSET_PX),
}


@dataclass(frozen=True)
class _LabeledScan:
    name: str
    volume: NDArray[np.uint8]
    labels: Labels

    def write_volumes(self, directory: Path) -> None:
        write_synthetic_scan(directory / "scans" / f"{self.name}.tif", self.volume)
        write_synthetic_scan(directory / "labels" / f"{self.name}.tif", self.labels)

    def write_patch(self, split_directory: Path, z: int, y: int, x: int) -> None:
        stem = f"{self.name}_z{z:04d}_y{y:04d}_x{x:04d}"
        window = np.s_[z, y : y + PATCH_SIZE_PX, x : x + PATCH_SIZE_PX]
        write_synthetic_scan(split_directory / "images" / f"{stem}.tif", self.volume[window])
        (split_directory / "masks").mkdir(exist_ok=True)
        Image.fromarray(self.labels[window]).save(split_directory / "masks" / f"{stem}.png")


def generate_coupon(
    void_fraction: float,
    dry_fraction: float,
    seed: int,
    shape: tuple[int, int, int] = (48, 256, 320),
    air_margin_px: int = 24,
    scanner: ScannerModel | None = None,
) -> tuple[NDArray[np.uint8], Labels]:
    """Generate the scan of a flat coupon in air.

    Parameters
    ----------
    void_fraction, dry_fraction
        The phases' approximate volume fractions, from 0 to 1.
    seed
        The random seed.
    shape
        (slices, rows, columns), with the air.
    air_margin_px
        The width of the air on all four sides of each slice; 0 for a cropped scan.
    scanner
        The artefacts; by default those of the sample.

    Returns
    -------
    volume : NDArray
        Intensities, of `shape`.
    labels : Labels
        The exact labels, of `shape`, with `OUTSIDE_LABEL` in the air.
    """
    _, rows, columns = shape
    specimen = np.zeros((rows, columns), bool)
    specimen[air_margin_px : rows - air_margin_px, air_margin_px : columns - air_margin_px] = True
    laminate = generate_laminate(shape, [void_fraction], [dry_fraction], seed)
    attenuation, labels = apply_specimen_mask(*laminate, specimen)
    return simulate_scan(attenuation, seed, scanner), labels


def write_synthetic_scan(path: Path, volume: NDArray[np.uint8]) -> None:
    """Write a TIFF with the phantom's voxel size and `SYNTHETIC_MARKER`.

    Parameters
    ----------
    path
        The output file. Its directory is created if necessary.
    volume
        Intensities or labels, of shape (slices, rows, columns) or (rows, columns).
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    slices = volume.reshape(-1, *volume.shape[-2:])
    write_tiff_stack(path, slices, volume.shape, _VOXEL_SIZE, SYNTHETIC_MARKER)


def write_sample(directory: Path) -> None:
    """Write the sample dataset.

    It has 100 training and 20 control patches from two scans, three test regions from a validation scan,
    one coupon that passes and one that fails. The scans are in ``scans/`` and their labels in ``labels/``.

    Parameters
    ----------
    directory
        The dataset directory, which is created if necessary.
    """
    _write_training_scans(directory)
    _write_validation_scan(directory)
    _LabeledScan("coupon-pass", *generate_coupon(0.004, 0.003, _SEED + 4)).write_volumes(directory)
    _LabeledScan("coupon-fail", *generate_coupon(0.056, 0.18, _SEED + 5)).write_volumes(directory)
    phase_lines = "".join(f"{name}: {value}\n" for name, value in DEFAULT_PHASES.items())
    (directory / "phases.yaml").write_bytes(f"# {SYNTHETIC_MARKER}\n{phase_lines}".encode())


def _write_training_scans(directory: Path) -> None:
    rng = np.random.default_rng(_SEED)
    for number, (void_fractions, dry_fractions) in enumerate(_TRAINING_FRACTIONS, 1):
        shape, seed = (96, _SCAN_SIDE_PX, _SCAN_SIDE_PX), _SEED + number
        attenuation, labels = generate_laminate(shape, void_fractions, dry_fractions, seed)
        scan = _LabeledScan(f"training{number}", simulate_scan(attenuation, seed), labels)
        scan.write_volumes(directory)
        for split_name, (patch_count, min_y, max_y) in _SPLIT_LAYOUTS.items():
            for z in np.linspace(0, shape[0] - 1, patch_count).astype(int):
                y, x = int(rng.integers(min_y, max_y + 1)), int(rng.integers(_MAX_PATCH_OFFSET_PX + 1))
                scan.write_patch(directory / split_name, z, y, x)


def _write_validation_scan(directory: Path) -> None:
    shape = (40, _SCAN_SIDE_PX, _SCAN_SIDE_PX)
    dry_fractions = [_REGION_DRY_FRACTION] * len(_REGION_VOID_FRACTIONS)
    attenuation, labels = generate_laminate(shape, _REGION_VOID_FRACTIONS, dry_fractions, _VALIDATION_SEED)
    scan = _LabeledScan("validation", simulate_scan(attenuation, _VALIDATION_SEED), labels)
    scan.write_volumes(directory)
    for zone_index, void_fraction in enumerate(_REGION_VOID_FRACTIONS):
        x = zone_index * PATCH_SIZE_PX
        y = _find_region_row(labels[_REGION_SLICES, :, x : x + PATCH_SIZE_PX], void_fraction)
        for z in _REGION_SLICES:
            scan.write_patch(directory / "test" / f"region{zone_index + 1}", z, y, x)


def _find_region_row(zone_labels: Labels, void_fraction: float) -> int:
    """Return the first row of the window whose phase fractions are closest to the targets."""
    windows = (zone_labels[:, y : y + PATCH_SIZE_PX] for y in range(_MAX_PATCH_OFFSET_PX))
    relative_errors = [
        abs((window == VOID_LABEL).mean() / void_fraction - 1)
        + abs((window == DRY_LABEL).mean() / _REGION_DRY_FRACTION - 1)
        for window in windows
    ]
    return int(np.argmin(relative_errors))
