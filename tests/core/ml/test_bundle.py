import json

import pytest
import torch

from plyscope.core.errors import InputError
from plyscope.core.ml.bundle import (
    MANIFEST_FILENAME,
    WEIGHTS_FILENAME,
    Manifest,
    copy_bundle,
    load_bundle,
    save_bundle,
)


class ToyManifest(Manifest):
    kind: str = "toy"


@pytest.fixture
def bundle(tmp_path):
    manifest = ToyManifest(architecture="line", synthetic=True, data_hash="d", settings={"rate": 0.1})
    save_bundle(tmp_path / "model", manifest, {"w": torch.arange(3.0)})
    return tmp_path / "model"


def test_copy_bundle_keeps_the_weights_and_hash(bundle, tmp_path):
    copy_bundle(bundle, tmp_path / "copy", "7")
    manifest, weights = load_bundle(tmp_path / "copy", ToyManifest)
    assert (manifest.version, manifest.hash) == ("7", load_bundle(bundle, ToyManifest)[0].hash)
    assert weights["w"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("changes", "expected_term"),
    [
        ({"synthetic": False}, "hash"),
        ({"format_version": 99}, "format_version 99"),
        ({"kind": "ct"}, "ct model"),
    ],
)
def test_load_bundle_rejects_an_edited_manifest(bundle, changes, expected_term):
    path = bundle / MANIFEST_FILENAME
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(InputError) as raised:
        load_bundle(bundle, ToyManifest)
    assert expected_term in raised.value.cause


def test_load_bundle_rejects_truncated_weights(bundle):
    (bundle / WEIGHTS_FILENAME).write_bytes((bundle / WEIGHTS_FILENAME).read_bytes()[:-1])
    with pytest.raises(InputError, match="hash"):
        load_bundle(bundle, ToyManifest)
