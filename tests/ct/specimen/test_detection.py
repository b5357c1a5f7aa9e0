import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from plyscope.core.errors import InputError
from plyscope.ct.config import SegmentConfig
from plyscope.ct.io.registry import open_scan
from plyscope.ct.specimen import grid
from plyscope.ct.specimen.detection import detect_specimen
from plyscope.ct.synthetic.phantom import generate_laminate
from plyscope.ct.synthetic.sample import generate_coupon
from plyscope.ct.synthetic.scanner import simulate_scan

Y, X = np.mgrid[-160:160, -160:160]
RADIUS, NOTCH = np.hypot(Y, X), (Y < 20) & (X > -20)
FLAT = (abs(Y) < 90) & (abs(X) < 130)
SHAPES = {
    "cropped": RADIUS >= 0,
    "flat": FLAT,
    "flat, wider than the image": abs(Y) < 150,
    "air on one side": Y > -100,
    "tilted": (abs(0.92 * X + 0.39 * Y) < 120) & (abs(0.92 * Y - 0.39 * X) < 70),
    "round": RADIUS < 140,
    "round, filling the image": RADIUS < 160,
    "small": RADIUS < 45,
    "L": (abs(Y) < 140) & (abs(X) < 140) & ~NOTCH,
    "L, filling the image": ~NOTCH,
}


@pytest.fixture(scope="module")
def material():
    return generate_laminate((4, 320, 320), [0.01], [0.01], seed=1)[0]


def detect_mask(volume, **settings):
    config = SegmentConfig(**settings)
    scan = open_scan(volume, config)
    specimen = detect_specimen(scan, config)
    masks = [specimen.get_mask(z, image) for z, image in enumerate(scan)]
    return np.array([np.ones(scan.shape[1:], bool) if mask is None else mask for mask in masks])


@pytest.mark.parametrize("name", SHAPES)
def test_detect_specimen_recovers_shape_in_air(material, name):
    assert (detect_mask(simulate_scan(material * SHAPES[name], 0)) != SHAPES[name]).mean() < 0.002


@pytest.mark.parametrize("padding", [0, 9000, 65535])
def test_detect_specimen_excludes_padded_corners_with_or_without_air(material, padding):
    for radius in (130, 170):
        scan = np.where(
            RADIUS < 170,
            simulate_scan(material * (radius + 20 > RADIUS), 0).astype("u2") * 50 + 4000,
            padding,
        )
        assert (detect_mask(scan.astype("u2")) != (min(radius + 20, 170) > RADIUS)).mean() < 0.004


@pytest.mark.parametrize(
    ("specimen", "holder"),
    [
        (RADIUS < 100, 0.5 * ((RADIUS > 125) & (RADIUS < 150))),
        (FLAT, 0.55 * ((Y >= 90) & (Y < 130))),
        (FLAT, 1.7 * ((Y >= 90) & (Y < 120))),
    ],
)
def test_detect_specimen_excludes_holder(material, specimen, holder):
    assert (detect_mask(simulate_scan(material * specimen + holder, 0)) != specimen).mean() < 0.008


def test_detect_specimen_includes_border_voids_of_cropped_scan(material):
    voids = ((Y < -135) & (X < -60)) | ((abs(Y) < 12) & (X > 60)) | (abs(Y - 70) < 10)
    assert detect_mask(simulate_scan(material * ~voids, 0)).all()


def detect_ambiguity(volume, **settings):
    """Return the specimen, and the bounds that its findings add below and above a fraction."""
    config = SegmentConfig(voxel_size="10um", **settings)
    specimen = detect_specimen(open_scan(volume, config), config)
    bounds = [(item.max_overestimate_percent, item.max_underestimate_percent) for item in specimen.findings]
    return specimen, *np.sum([(0, 0), *bounds], axis=0)


@pytest.mark.parametrize("name", SHAPES)
def test_sound_shape_is_not_ambiguous(material, name):
    assert sum(detect_ambiguity(simulate_scan(material * SHAPES[name], 0))[1:]) < 0.3


@pytest.mark.parametrize(
    ("region", "settings"),
    [
        (abs(Y) < 6, {"pieces": 2}),
        (abs(Y) < 30, {"pieces": 2}),
        (RADIUS < 25, {"holes": 1}),
        ((abs(Y) < 30) & (X > 0), {"design_cavities": "0.5mm"}),
        (np.hypot(Y - 90, X - 130) < 70, {"design_cavities": "0.5mm"}),
        ((abs(Y) < 40) & ((X + 120) % 48 > 24) & (abs(X) < 120), {"design_cavities": "0.2mm"}),
    ],
)
def test_cavity_is_ambiguous_by_its_volume_until_it_is_declared(material, region, settings):
    scan, true_percent = simulate_scan(material * (FLAT & ~region), 0), 100 * region[FLAT].mean()
    specimen, below, above = detect_ambiguity(scan)
    assert 0.9 * true_percent < below + above < 1.5 * true_percent
    start, stop = specimen.findings[0].locations[0].start, specimen.findings[0].locations[0].stop
    assert (region & FLAT)[start[1] : stop[1], start[2] : stop[2]].sum() > 0.8 * (region & FLAT).sum()
    assert sum(detect_ambiguity(scan, **settings)[1:]) < 0.5
    assert detect_mask(scan, voxel_size="10um", **settings)[:, FLAT & region].mean() < 0.03


def test_narrow_hole_is_a_void_unless_it_is_declared(material):
    scan = simulate_scan(material * (FLAT & (RADIUS > 11)), 0)
    assert detect_mask(scan)[:, RADIUS < 11].all()
    assert not detect_mask(scan, holes=1)[:, RADIUS < 10].any()


def test_flag_is_not_applied_if_the_count_differs(material):
    holes = (np.hypot(Y, X - 60) < 25) | (np.hypot(Y, X + 60) < 35)
    specimen, _, above = detect_ambiguity(simulate_scan(material * (FLAT & ~holes), 0), holes=1)
    assert above == pytest.approx(100 * holes[FLAT].mean(), rel=0.1)
    assert [item.prevents_pass for item in specimen.findings if item.code == "design_mismatch"] == [True]


@pytest.mark.parametrize("thickness", [3, 10, 30])
def test_faint_outer_layer_is_ambiguous(material, thickness):
    layer = thickness - 89 > Y
    _, _, above = detect_ambiguity(simulate_scan(np.where(layer, 0.4, material) * FLAT, 0))
    assert above == pytest.approx(100 * layer[FLAT].mean(), rel=0.3)


def test_holder_of_the_specimens_density_is_a_second_piece(material):
    scan = simulate_scan(material * (RADIUS < 100) + 0.95 * ((RADIUS > 125) & (RADIUS < 150)), 0)
    specimen, below, above = detect_ambiguity(scan)
    assert specimen.piece_count == 2 and below + above > 20


@pytest.mark.parametrize("skin", [2, 5])
def test_enclosed_cavity_is_specimen_however_wide_and_however_thin_its_skin(material, skin):
    volume, cavity = np.tile(material * FLAT, (4, 1, 1)), (skin - 90 < Y) & (Y < 0) & (abs(X) < 100)
    volume[4:12] *= ~cavity
    scan = simulate_scan(volume, 0)
    assert detect_mask(scan)[:, cavity].all() and detect_ambiguity(scan)[1] == 0


def test_pores_of_a_cropped_scan_stay_inside_when_one_is_cut_by_a_corner():
    scan, labels = generate_coupon(0.06, 0.18, 16, (8, 256, 256), air_margin_px=0)
    assert detect_mask(scan)[labels > 0].mean() > 0.99


def test_valleys_of_a_wavy_face_are_never_certain_voids(material):
    wavy = FLAT & (1.5 * np.sin(X / 6) + np.sin(X / 11) - 86 < Y)
    scan = simulate_scan(material * wavy, 0)
    mask, (_, below, above) = detect_mask(scan), detect_ambiguity(scan)
    assert 100 * (mask & ~wavy).sum() / mask.sum() <= below + 0.05 and above < 1.5


def test_binned_grid_gives_the_same_outline(material, monkeypatch):
    monkeypatch.setattr(grid, "_MAX_UNBINNED_VOXELS", 0)
    scan = simulate_scan(material * SHAPES["tilted"], 0).astype(np.float16)
    assert (detect_mask(scan) != SHAPES["tilted"]).mean() < 0.002


def test_detect_specimen_includes_void_open_to_cut_face(material):
    void = (abs(Y) < 10) & (X > 40)
    assert detect_mask(simulate_scan(material * (FLAT & ~void), 0))[:, FLAT & void].mean() > 0.99


@pytest.mark.parametrize("shape", [FLAT, SHAPES["cropped"]])
def test_detect_specimen_excludes_leading_and_trailing_air_slices(material, shape):
    volume = np.pad(np.tile(material * shape, (4, 1, 1)), ((5, 3), (0, 0), (0, 0)))
    specimen_slices = np.flatnonzero(detect_mask(simulate_scan(volume, 0)).any(axis=(1, 2)))
    assert specimen_slices[0] in (5, 6, 7) and specimen_slices[-1] in (18, 19, 20)


def test_box_mask_and_margin_override_detection(material, tmp_path):
    scan, expected = simulate_scan(material * FLAT, 0), np.zeros(material.shape, bool)
    expected[1:3, 10:, :200] = True
    assert (detect_mask(scan, box="1:3,10:,:200") == expected).all()
    Image.fromarray(RADIUS < 60).save(tmp_path / "mask.png")
    assert (detect_mask(scan, mask=tmp_path / "mask.png") == (RADIUS < 60)).all()
    eroded = detect_mask(scan, mask=tmp_path / "mask.png", margin="21um", voxel_size="2um")
    assert (eroded == (ndimage.distance_transform_edt(RADIUS < 60) > 10.5)).all()


@pytest.mark.parametrize(
    ("settings", "expected_text"), [({"margin": "20um"}, "--voxel-size"), ({"box": ":,0:900,:"}, "0:900")]
)
def test_detect_specimen_rejects_inapplicable_margin_or_box(material, settings, expected_text):
    with pytest.raises(InputError, match=expected_text) as error:
        detect_mask(simulate_scan(material * FLAT, 0), **settings)
    assert error.value.source == "array"


def test_detect_specimen_matches_outlines_of_real_scans(real_data):
    scans = real_data / "ct/scans"
    core = np.array(Image.open(scans / "sandstone_uncropped_labels.png")) != 255
    assert (detect_mask(scans / "sandstone_uncropped.tif") != core).mean() < 0.01
    in_view = ndimage.binary_fill_holes(tifffile.imread(scans / "ud_composite/test_0000.tif") > 2000)
    assert (detect_mask(scans / "ud_composite") != in_view).mean() < 0.01
    assert detect_mask(scans / "cement.tif").all()


def test_outline_of_a_noisy_real_part_holds_its_cracks_and_no_air(real_data):
    (mask,) = detect_mask(real_data / "ct/scans/cfrp/cracked.jpg")
    y, x = np.indices(mask.shape)
    radius = np.hypot(y - 450, x - 472)  # the part is a disc of radius 437, cut off at row 790
    assert mask[553:560, 70:150].all() and mask[585:597, 80:270].all()
    assert mask[(radius < 420) & (y < 760)].all() and mask[(radius > 455) | (y > 815)].sum() < 10
