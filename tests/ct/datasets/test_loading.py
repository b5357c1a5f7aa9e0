import numpy as np
import pytest
from PIL import Image

from plyscope.core.errors import InputError
from plyscope.ct.datasets.loading import load_dataset

NOISE = np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8)
LABELS = np.zeros((30, 40), np.uint8)
LABELS[2:8, 3:13], LABELS[15:25, 20:36] = 1, 2


def save_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write_patches(split_directory, positions):
    for index, (y, x) in enumerate(positions):
        save_image(split_directory / f"images/p{index}.png", NOISE[y : y + 30, x : x + 40])
        save_image(split_directory / f"masks/p{index}.png", LABELS)


def test_load_dataset_splits_off_a_control_set_without_overlap(tmp_path):
    positions = [(y, x) for y in range(0, 240, 60) for x in (0, 20, 100, 120, 200)]
    write_patches(tmp_path / "train", positions)
    dataset = load_dataset(tmp_path)
    train, control = (
        [positions[int(patch.path.stem[1:])] for patch in split] for split in (dataset.train, dataset.control)
    )
    assert len(control) == 4 and len(train) >= 12
    assert all(abs(y0 - y1) >= 30 or abs(x0 - x1) >= 40 for y0, x0 in train for y1, x1 in control)


def test_load_dataset_rejects_overlapping_splits(tmp_path):
    write_patches(tmp_path / "train", [(0, 0)])
    write_patches(tmp_path / "control", [(5, 9)])
    with pytest.raises(InputError) as raised:
        load_dataset(tmp_path)
    assert raised.value.source == tmp_path / "control/images/p0.png"
    assert str(tmp_path / "train/images/p0.png") in raised.value.cause


@pytest.mark.parametrize(
    ("mask_name", "mask", "expected_source", "expected_term"),
    [
        ("A.png", LABELS[1:], "masks/A.png", "(29, 40)"),
        ("A.png", LABELS * 3, "masks/A.png", "3, 6"),
        ("B.png", LABELS, "images/A.png", "no mask"),
        ("A.jpg", LABELS, "masks/A.jpg", "JPEG"),
        ("A.png", LABELS % 2, "masks", "'dry'"),
    ],
)
def test_load_dataset_names_the_invalid_annotation(tmp_path, mask_name, mask, expected_source, expected_term):
    save_image(tmp_path / "train/images/A.png", NOISE[:30, :40])
    save_image(tmp_path / "train/masks" / mask_name, mask)
    with pytest.raises(InputError) as raised:
        load_dataset(tmp_path)
    assert raised.value.source == tmp_path / "train" / expected_source
    assert expected_term in raised.value.cause
