"""A seeded phantom of an uncured unidirectional laminate, with exact labels.

Fibres run along z, and plies are stacked along y. Voids lie at the ply interfaces, and dry areas in the
ply cores.
"""

from collections.abc import Sequence

import numpy as np

from plyscope.ct.phases import DEFAULT_PHASES
from plyscope.ct.synthetic.noise import generate_correlated_noise
from plyscope.ct.types import OUTSIDE_LABEL, Array, Labels, Mask

VOXEL_SIZE_UM = 8.24
PLY_THICKNESS_PX = 36  # about 0.3 mm
VOID_LABEL, DRY_LABEL = DEFAULT_PHASES["void"], DEFAULT_PHASES["dry"]
_KEYFRAME_INTERVAL = 16  # slices between independent fibre textures


def generate_laminate(
    shape: tuple[int, int, int], void_fractions: Sequence[float], dry_fractions: Sequence[float], seed: int
) -> tuple[Array, Labels]:
    """Generate a laminate that fills the volume.

    Parameters
    ----------
    shape
        (slices, rows, columns).
    void_fractions, dry_fractions
        The phase's approximate volume fraction (0 to 1) in each of as many equal zones along x.
    seed
        The random seed.

    Returns
    -------
    attenuation : Array
        float32, of `shape`, with 0 for air and about 1 for impregnated material.
    labels : Labels
        Labels of `DEFAULT_PHASES`, of `shape`.
    """
    rng = np.random.default_rng(seed)
    slices, rows, columns = shape
    ply_count = rows // PLY_THICKNESS_PX + 3
    ply_map_shape = (ply_count, slices, columns)
    void_half_thickness = _generate_lenses(rng, ply_map_shape, void_fractions, 6.0, 2.4)
    dry_half_thickness = _generate_lenses(rng, ply_map_shape, dry_fractions, 14.0, 2.2)
    dry_half_thickness = np.minimum(dry_half_thickness, 0.22 * PLY_THICKNESS_PX)
    dry_half_thickness *= 1 + 0.15 * generate_correlated_noise(rng, ply_map_shape, (0, 8, 2))
    void_half_thickness *= 1 + 0.08 * generate_correlated_noise(rng, ply_map_shape, (0, 8, 2))
    # Dry cores are fibres and air. The most loosely packed are as dark as voids.
    packing = np.clip(0.6 + 0.17 * generate_correlated_noise(rng, ply_map_shape, (0, 15, 14)), 0.1, 0.78)
    # The y displacement of the plies, at the top and at the bottom of the volume.
    waviness = 3.0 * generate_correlated_noise(rng, (2, slices, columns), (0, 30, 28))
    top_shift, bottom_shift = waviness + rng.uniform(0, PLY_THICKNESS_PX)
    interface_shift, core_shift = 1.3 * generate_correlated_noise(rng, (2, *ply_map_shape), (0, 0, 15, 12))
    # Fibres are thinner than a voxel. Their bundles appear as a texture that changes slowly along z.
    keyframe_count = slices // _KEYFRAME_INTERVAL + 2
    keyframes = generate_correlated_noise(rng, (keyframe_count, rows, columns), (0, 0.8, 0.9))

    y, x = np.ogrid[:rows, :columns]
    attenuation, labels = np.empty(shape, np.float32), np.zeros(shape, np.uint8)
    for z in range(slices):
        keyframe_index, keyframe_offset = divmod(z, _KEYFRAME_INTERVAL)
        angle = keyframe_offset / _KEYFRAME_INTERVAL * np.pi / 2  # cosine and sine keep the variance constant
        texture = np.cos(angle) * keyframes[keyframe_index] + np.sin(angle) * keyframes[keyframe_index + 1]
        warped_y = y + top_shift[z] + (bottom_shift[z] - top_shift[z]) * y / rows
        interface = np.clip(np.rint(warped_y / PLY_THICKNESS_PX).astype(int), 0, ply_count - 1)
        ply = np.clip((warped_y // PLY_THICKNESS_PX).astype(int), 0, ply_count - 1)
        interface_distance = np.abs(
            warped_y - interface * PLY_THICKNESS_PX - interface_shift[interface, z, x]
        )
        core_distance = np.abs(warped_y - (ply + 0.5) * PLY_THICKNESS_PX - core_shift[ply, z, x])
        void_coverage = _compute_partial_volume(void_half_thickness[interface, z, x], interface_distance)
        dry_coverage = _compute_partial_volume(dry_half_thickness[ply, z, x], core_distance)
        resin_excess = np.exp(-((interface_distance / 2.5) ** 2))
        impregnated = 1 - 0.1 * resin_excess + 0.04 * texture
        dry = np.clip(packing[ply, z, x] + 0.13 * texture, 0, 1)
        attenuation[z] = (impregnated + dry_coverage * (dry - impregnated)) * (1 - void_coverage)
        labels[z][dry_coverage > 0.5] = DRY_LABEL
        labels[z][void_coverage > 0.5] = VOID_LABEL
    return attenuation, labels


def apply_specimen_mask(attenuation: Array, labels: Labels, specimen: Mask) -> tuple[Array, Labels]:
    """Replace the laminate by air outside a specimen.

    Parameters
    ----------
    attenuation, labels
        The laminate, of shape (slices, rows, columns).
    specimen
        Shape (rows, columns) or (slices, rows, columns).

    Returns
    -------
    attenuation : Array
        A copy, with 0 outside the specimen.
    labels : Labels
        A copy, with `OUTSIDE_LABEL` outside the specimen.
    """
    return attenuation * specimen, np.where(specimen, labels, np.uint8(OUTSIDE_LABEL))


def _generate_lenses(
    rng: np.random.Generator,
    shape: tuple[int, int, int],
    fractions: Sequence[float],
    median_half_width_px: float,
    median_half_thickness_px: float,
) -> Array:
    """Add lens-shaped inclusions to each zone until it has its volume fraction.

    The medians hold at a fraction of 1%, and grow with the fraction. The result is the half-thickness in
    voxels, of shape (plies, slices, columns).
    """
    ply_count, slices, columns = shape
    half_thickness = np.zeros(shape, np.float32)
    z, x = np.ogrid[:slices, :columns]
    zone_edges = np.linspace(0, columns, len(fractions) + 1).astype(int)
    zones = zip(fractions, zone_edges[:-1], zone_edges[1:], strict=True)
    for fraction, left, right in sorted(zones, reverse=True):
        zone_scale = max(fraction / 0.01, 0.5) ** 0.4
        half_volumes = half_thickness[:, :, left:right].sum(axis=(1, 2), dtype=float)
        while 2 * half_volumes.sum() < fraction * PLY_THICKNESS_PX * ply_count * slices * (right - left):
            scale = zone_scale * rng.lognormal(0, 0.45)
            radius_x = min(median_half_width_px * scale * rng.lognormal(0, 0.3), (right - left) / 2)
            radius_y = min(median_half_thickness_px * scale, 0.3 * PLY_THICKNESS_PX)
            radius_z = 6 * radius_x * rng.lognormal(0, 0.3)
            # A lens stays mostly within its zone, so that a porous zone does not overfill its neighbour.
            min_x, max_x = left + 0.7 * radius_x * (left > 0), right - 0.7 * radius_x * (right < columns)
            center_z = rng.uniform(-radius_z / 2, slices + radius_z / 2)
            center_x = rng.uniform(min_x, max_x)
            lens = radius_y * (1 - ((x - center_x) / radius_x) ** 2 - ((z - center_z) / radius_z) ** 2)
            # Choosing the least porous of three random plies balances the plies.
            ply = min(rng.integers(ply_count, size=3), key=half_volumes.__getitem__)
            np.maximum(half_thickness[ply], lens, out=half_thickness[ply], casting="same_kind")
            half_volumes[ply] = half_thickness[ply, :, left:right].sum()
    return half_thickness


def _compute_partial_volume(half_thickness: Array, distance: Array) -> Array:
    """Return the fraction of a voxel inside a layer whose mid-plane is `distance` voxels away."""
    overlap = np.minimum(distance + 0.5, half_thickness) - np.maximum(distance - 0.5, -half_thickness)
    return np.asarray(np.clip(overlap, 0, 1))
