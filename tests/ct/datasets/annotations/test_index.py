import csv
import json

import numpy as np
import pytest
from PIL import Image

from plyscope.core.errors import InputError
from plyscope.ct.datasets.loading import load_dataset_phases, load_split

IMAGE = np.random.default_rng(0).integers(0, 255, (30, 40), np.uint8)
LABELS = np.zeros((30, 40), np.uint8)
LABELS[2:8, 3:13], LABELS[15:25, 20:36] = 1, 2
VIA_SHAPES = {
    "void": {"name": "rect", "x": 3, "y": 2, "width": 10, "height": 6},
    "dry": {"name": "polygon", "all_points_x": [20, 36, 36, 20], "all_points_y": [15, 15, 25, 25]},
}
PALETTE = np.array([[0, 0, 0], [0, 0, 255], [255, 0, 0]], np.uint8)


def save_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def load_labels(dataset):
    (patch,) = load_split(dataset / "train", load_dataset_phases(dataset))
    return patch.labels


@pytest.fixture
def dataset(tmp_path):
    """A dataset directory with the image A.png and no annotations."""
    save_image(tmp_path / "train/images/A.png", IMAGE)
    (tmp_path / "train/masks").mkdir()
    return tmp_path


@pytest.mark.parametrize("name", ["A.png", "a.TIF", "A_mask.png", "a_labels.bmp"])
def test_label_mask_is_matched_by_stem(dataset, name):
    save_image(dataset / "train/masks" / name, LABELS)
    assert np.array_equal(load_labels(dataset), LABELS)


@pytest.mark.parametrize(
    ("palette", "indices"), [(PALETTE, LABELS), (np.repeat([2, 1, 0], 3).astype("u1"), 2 - LABELS)]
)
def test_palette_mask_uses_indices_unless_the_palette_is_gray(dataset, palette, indices):
    image = Image.fromarray(indices)
    image.putpalette(palette.tobytes())
    image.save(dataset / "train/masks/A.png")
    assert np.array_equal(load_labels(dataset), LABELS)


def test_color_mask_requires_its_colors_in_phases_yaml(dataset):
    save_image(mask_path := dataset / "train/masks/A.png", PALETTE[LABELS])
    with pytest.raises(InputError, match="#0000ff, #ff0000") as raised:
        load_labels(dataset)
    assert raised.value.source == mask_path
    (dataset / "phases.yaml").write_text('Void: "#0000FF"\ndry: "#ff0000"\n')
    assert np.array_equal(load_labels(dataset), LABELS)


def test_binary_mask_without_phases_yaml_is_void(dataset):
    save_image(dataset / "train/masks/A.png", np.uint8(255) * (LABELS == 1))
    assert load_dataset_phases(dataset).names == ("background", "void")
    assert np.array_equal(load_labels(dataset), LABELS == 1)


def test_custom_mask_values_leave_0_and_255_unlabeled(dataset):
    (dataset / "phases.yaml").write_text("background: 7\nvoid: 21\ndry: 33\n")
    values = np.array([7, 21, 33], np.uint8)[LABELS]
    values[-1], values[0] = 0, 255
    save_image(dataset / "train/masks/A.png", values)
    labels = load_labels(dataset)
    assert np.array_equal(labels[1:-1], LABELS[1:-1])
    assert (labels[[0, -1]] == 255).all()


@pytest.mark.parametrize("name_format", ["{}/A.png", "A_{}.png"])
def test_per_phase_masks_are_all_required_and_overlap_is_unlabeled(dataset, caplog, name_format):
    save_image(dataset / "train/masks" / name_format.format("void"), np.uint8(255) * (LABELS == 1))
    with pytest.raises(InputError) as raised:
        load_labels(dataset)
    assert (raised.value.source, raised.value.violated_rule) == (dataset / "train/images/A.png", "paired")
    assert "dry" in raised.value.cause
    dry_mask, expected = LABELS == 2, LABELS.copy()
    dry_mask[2, 3:6], expected[2, 3:6] = True, 255
    save_image(dataset / "train/masks" / name_format.format("dry"), dry_mask)
    assert np.array_equal(load_labels(dataset), expected)
    assert "3 pixels" in caplog.text


@pytest.mark.parametrize("filename", ["via1.json", "via2.json", "project.json", "via1.csv", "semicolons.csv"])
def test_via_formats_give_the_same_labels(dataset, filename):
    is_version_1 = filename.startswith("via1")
    regions = [
        {"shape_attributes": shape, "region_attributes": {"type": name.title()}}
        for name, shape in VIA_SHAPES.items()
    ]
    export = {
        "A.png9": {"filename": "A.png", "regions": dict(enumerate(regions)) if is_version_1 else regions}
    }
    with (dataset / "train/masks" / filename).open("w", newline="") as file:
        if filename.endswith("json"):
            json.dump({"_via_img_metadata": export} if "project" in filename else export, file)
        else:
            header = [
                "#filename" if is_version_1 else "Filename",
                "region_shape_attributes",
                "region_attributes",
            ]
            rows = [["A.png", *map(json.dumps, region.values())] for region in regions]
            csv.writer(file, delimiter="," if is_version_1 else ";").writerows([header, [], *rows])
    assert np.array_equal(load_labels(dataset), LABELS)


@pytest.mark.parametrize("subdirectory", ["images", "masks", "masks/void"])
def test_watershed_mask_and_via_regions_are_merged(dataset, subdirectory):
    watershed = np.full((*LABELS.shape, 3), 255, np.uint8)
    watershed[1:-1, 1:-1] = (LABELS == 1)[1:-1, 1:-1, None]
    save_image(dataset / "train" / subdirectory / "A_watershed_mask.png", watershed)
    save_image(dataset / "train" / subdirectory / "A_color_mask.png", PALETTE[LABELS * 0])
    regions = [{"shape_attributes": VIA_SHAPES["dry"], "region_attributes": {}}]
    (dataset / "train/masks/dry.json").write_text(
        json.dumps({"k": {"filename": "A.png", "regions": regions}})
    )
    assert np.array_equal(load_labels(dataset), np.pad(LABELS[1:-1, 1:-1], 1, constant_values=255))
