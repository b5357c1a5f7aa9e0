import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image

from plyscope.core.errors import InputError
from plyscope.pipeline.validation.ct_rules import EMPTY_CLASS_RULE, FILE_RULES, build_ct_tables
from plyscope.pipeline.validation.runner import validate_tables

MARKUP_FILENAME = "<img src=x onerror=alert(1)>"


@pytest.mark.slow
def test_error_and_data_docs_name_each_violation(ct_sample, tmp_path, open_page):
    ignore = shutil.ignore_patterns("scans", "labels", "test")
    dataset = shutil.copytree(ct_sample, tmp_path / "ct", ignore=ignore)
    images, masks = (sorted((dataset / "train" / name).iterdir()) for name in ("images", "masks"))
    masks[0].unlink()
    Image.new("L", (64, 64)).save(masks[1])
    Image.new("L", (128, 128), 7).save(masks[2])
    tifffile.imwrite(images[3], np.full((128, 128), np.nan, "f4"))
    tifffile.imwrite(
        images[4], tifffile.imread(images[4]), imagej=True, resolution=(1, 1), metadata={"unit": "um"}
    )
    for mask in (dataset / "control/masks").iterdir():
        Image.fromarray(np.array(Image.open(mask)) % 2).save(mask)
    duplicate_image = shutil.copy(images[5], dataset / f"control/images/{MARKUP_FILENAME}.tif")
    Image.new("L", (128, 128)).save(dataset / f"control/masks/{MARKUP_FILENAME}.png")

    with pytest.raises(InputError) as raised:
        validate_tables(build_ct_tables(dataset), tmp_path / "docs")

    lines = raised.value.cause.splitlines()
    for path, rule in [
        (images[0], FILE_RULES["paired"]),
        (masks[1], FILE_RULES["same_shape"]),
        (masks[2], FILE_RULES["known_labels"]),
        (images[3], FILE_RULES["readable"]),
        (images[4], FILE_RULES["same_spacing"]),
        (duplicate_image, FILE_RULES["separate"]),
        (dataset / "control/masks", EMPTY_CLASS_RULE),
    ]:
        assert any(str(path) in line and rule in line for line in lines), rule
    index_page = open_page(tmp_path / "docs/index.html")
    assert MARKUP_FILENAME in index_page.inner_text("body")
    index_page.get_by_role("link", name="ct-classes").click()
    assert EMPTY_CLASS_RULE in index_page.inner_text("body")
    page_texts = [open_page(path).inner_text("body") for path in (tmp_path / "docs").rglob("*.html")]
    assert any(FILE_RULES["separate"] in text for text in page_texts)
