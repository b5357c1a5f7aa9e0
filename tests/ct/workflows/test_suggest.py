import numpy as np
import tifffile
from PIL import Image

from plyscope import ct


def get_window(z, y, x):
    return np.s_[z, y : y + 128, x : x + 128]


def compute_porosity_percent(labels):
    return 100 * (labels[labels != 255] > 0).mean()


def test_suggested_patches_are_diverse_and_train_a_model(ct_sample, trained_ct, cli, tmp_path):
    split, scan = tmp_path / "dataset/train", ct_sample / "scans/training2.tif"
    volume, true_labels = tifffile.imread(scan), tifffile.imread(ct_sample / "labels/training2.tif")
    for suggestion in cli("ct", "suggest", scan, "-n", 12, "-o", split, "--json").json:
        window = get_window(suggestion["z"], suggestion["y"], suggestion["x"])
        assert (np.array(Image.open(split / "images" / suggestion["file"])) == volume[window]).all()
        Image.fromarray(true_labels[window]).save(split / "masks" / suggestion["file"])
    porosities = [
        compute_porosity_percent(np.array(Image.open(path))) for path in (split / "masks").iterdir()
    ]
    assert len(porosities) == 12 and max(porosities) > 4 * min(porosities)
    manifest = cli("ct", "train", split.parent, "-o", tmp_path / "model", "--steps", 150, "--json").json
    assert manifest["synthetic"] and manifest["pixel_size_um"] == [8.24, 8.24]
    assert manifest["scores"]["control_mcc"] > 0.7

    # Errors lie along phase boundaries, so a model is most uncertain on porous patches.
    uncertain_porosities = [
        compute_porosity_percent(true_labels[get_window(suggestion.z, suggestion.y, suggestion.x)])
        for suggestion in ct.suggest(scan, tmp_path / "uncertain", trained_ct, ct.SuggestConfig(count=12))
    ]
    assert np.mean(uncertain_porosities) > np.mean(porosities)
