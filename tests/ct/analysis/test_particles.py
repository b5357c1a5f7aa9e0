import csv
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import measure

from plyscope.core.errors import InputError
from plyscope.ct.analysis.particles import MAX_PARTICLES, ParticleFinder


def find_particles(labels, spacing=(1.0, 1.0, 1.0)):
    finder = ParticleFinder(labels.shape, spacing)
    for label_slice in labels.astype(np.uint8):
        finder.add_slice(label_slice)
    return finder.compute_result()


@given(st.integers(0, 999), st.integers(1, 9), st.sampled_from([0.05, 0.15, 0.4]))
def test_particles_match_scikit_image(seed, slice_count, fraction):
    spacing = (3.0, 1.0, 0.5)
    labels = np.random.default_rng(seed).choice(
        [0, 1, 2, 255], (slice_count, 6, 7), p=[0.99 - 2 * fraction, fraction, fraction, 0.01]
    )
    particles = find_particles(labels, spacing)
    component_ids = measure.label(labels * (labels != 255), connectivity=3)
    is_at_border = ndimage.maximum_filter(labels == 255, 3, mode="constant", cval=1)
    assert len(particles.phase) == component_ids.max()
    for region in measure.regionprops(component_ids, spacing=spacing):
        (row,) = np.flatnonzero(
            (particles.phase == labels[tuple(region.coords[0])])
            & (particles.voxel_count == len(region.coords))
            & np.isclose(particles.centroid, region.centroid).all(axis=1)
        )
        mesh = measure.marching_cubes(np.pad(region.image, 1), 0.5, spacing=spacing, method="lorensen")
        covariance = np.cov((region.coords * spacing).T, bias=True) + np.diag(np.square(spacing) / 12)
        directions = particles.axis_directions[row]
        assert particles.volume[row] == pytest.approx(region.area)
        assert (*particles.box_min[row], *(particles.box_max[row] + 1)) == region.bbox
        assert particles.surface_area[row] == pytest.approx(measure.mesh_surface_area(*mesh[:2]), rel=1e-5)
        assert directions.T * particles.axis_lengths[row] ** 2 / 20 @ directions == pytest.approx(covariance)
        assert particles.touches_border[row] == is_at_border[component_ids == region.label].any()


def test_rotated_ellipsoid_in_anisotropic_voxels():
    spacing = (2.0, 1.0, 0.5)
    z, y, x = (np.mgrid[:40, :90, :190].T * spacing - [38, 44, 47]).T
    major, minor = 0.6 * y + 0.8 * x, 0.8 * y - 0.6 * x
    particles = find_particles((major / 40) ** 2 + (z / 24) ** 2 + (minor / 12) ** 2 <= 1, spacing)
    assert particles.volume == pytest.approx([4 / 3 * np.pi * 40 * 24 * 12], rel=0.01)
    assert particles.centroid[0] == pytest.approx([38, 44, 47])
    assert particles.axis_lengths[0] == pytest.approx([80, 48, 24], rel=0.01)
    assert particles.axis_directions[0, 0] == pytest.approx([0, 0.6, 0.8], abs=0.01)
    assert not particles.touches_border[0]


def test_sphere_diameter_area_and_sphericity():
    particles = find_particles(((np.mgrid[:45, :45, :45] - 22) ** 2).sum(axis=0) <= 400)
    assert particles.equivalent_diameter == pytest.approx([40], rel=0.005)
    # The mesh of a binary volume is stepped, and so about 9% larger than the sphere.
    assert particles.surface_area == pytest.approx([1.09 * 4 * np.pi * 400], rel=0.01)
    assert particles.sphericity == pytest.approx([1 / 1.09], rel=0.01)


def test_empty_volume_has_no_particles():
    assert len(find_particles(np.zeros((3, 40, 40))).phase) == 0


def test_particle_in_one_slice_has_three_axes():
    labels = np.zeros((3, 40, 40))
    labels[1, 5:35, 10:20] = 1
    particles = find_particles(labels)
    assert particles.axis_lengths[0] == pytest.approx(np.sqrt(20 / 12) * np.array([30, 10, 1]))
    assert particles.axis_directions[0, 2].tolist() == [1, 0, 0]


def test_particle_count_can_exceed_16_bits():
    labels = np.zeros((84, 84, 84))
    labels[::2, ::2, ::2] = 1
    particles = find_particles(labels)
    assert len(particles.voxel_count) == 42**3 > 65_535 and (particles.voxel_count == 1).all()
    assert np.isfinite(particles.axis_directions).all() and (particles.sphericity <= 1).all()


def test_csv_is_sorted_and_numbered_across_chunks(tmp_path):
    labels = np.random.default_rng(0).choice(3, (60, 120, 120), p=[0.94, 0.03, 0.03])
    find_particles(labels).write_csv(tmp_path / "particles.csv", ["background", "void", "dry"], "voxel")
    with (tmp_path / "particles.csv").open() as file:
        rows = list(csv.DictReader(file))
    expected = [
        (name, count)
        for label, name in ((1, "void"), (2, "dry"))
        for count in sorted(np.bincount(measure.label(labels == label).ravel())[1:], reverse=True)
    ]
    assert [(row["phase"], int(row["voxels"])) for row in rows] == expected and len(expected) > 20_000
    assert [int(row["id"]) for row in rows] == list(range(1, len(rows) + 1))


def test_select_phase_returns_its_particles_largest_first():
    particles = find_particles(np.array([[[3, 0, 1, 0, 3, 3, 0, 1, 1, 1]]]))
    assert [particles.select_phase(label).voxel_count.tolist() for label in (1, 2, 3)] == [[3, 1], [], [2, 1]]


def test_memory_per_particle_fits_the_limit_into_3_gb():
    labels = np.zeros((200, 100, 100), np.uint8)
    labels[::2, ::2, ::2] = 1
    find_particles(labels[:1])  # compiles
    finder = ParticleFinder(labels.shape, (1.0, 1.0, 1.0))
    tracemalloc.start()
    for label_slice in labels:
        finder.add_slice(label_slice)
    table_bytes = tracemalloc.get_traced_memory()[0]
    particle_count = len(finder.compute_result())
    tracemalloc.stop()
    assert table_bytes / particle_count * MAX_PARTICLES < 3e9


def test_particle_limit_is_enforced_at_the_slice_that_exceeds_it(monkeypatch):
    monkeypatch.setattr("plyscope.ct.analysis.particles.MAX_PARTICLES", 8)
    labels = np.zeros((9, 4, 4))
    labels[::2, ::2, ::2] = 1
    assert len(find_particles(labels[:4])) == 8
    with pytest.raises(InputError, match="8 separate particles at slice 4"):
        find_particles(labels)


def test_merged_fragments_have_a_separate_limit(monkeypatch):
    monkeypatch.setattr("plyscope.ct.analysis.particles.MAX_PARTICLES", 5)
    labels = np.zeros((5, 4, 4))
    labels[::3, ::2, ::2] = labels[1::3] = 1  # two particles of four fragments each
    assert len(find_particles(labels)) == 2
    monkeypatch.setattr("plyscope.ct.analysis.particles.MAX_FRAGMENTS", 7)
    with pytest.raises(InputError, match="7 particles and branches"):
        find_particles(labels)
