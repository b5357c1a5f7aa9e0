import json

import pytest
import torch

from plyscope.core.errors import InputError
from plyscope.core.ml.bundle import load_bundle, save_bundle
from plyscope.ct.bundle import CtManifest, load_model


@pytest.fixture
def stored_bundle(pytestconfig):
    manifest_paths = (pytestconfig.rootpath / "tests/compatibility/format_1").rglob("manifest.json")
    return next(path.parent for path in manifest_paths if json.loads(path.read_bytes())["kind"] == "ct")


def test_saving_migrated_bundle_gives_the_current_format(stored_bundle, tmp_path):
    manifest, weights = load_bundle(stored_bundle, CtManifest)
    saved = save_bundle(tmp_path / "copy", manifest, weights)
    assert json.loads((tmp_path / "copy/manifest.json").read_bytes())["format_version"] == 2
    assert load_bundle(tmp_path / "copy", CtManifest)[0] == saved


def test_load_model_preserves_random_state_and_returns_loaded_model_unchanged(stored_bundle):
    rng_state = torch.get_rng_state()
    model = load_model(stored_bundle)
    assert torch.equal(torch.get_rng_state(), rng_state)
    assert load_model(model) is model


@pytest.mark.parametrize("change", [{"width": 3.0}, {"architecture": "linknet", "width": 0.1}])
def test_load_model_rejects_weights_of_another_network(stored_bundle, tmp_path, change):
    manifest, weights = load_bundle(stored_bundle, CtManifest)
    save_bundle(tmp_path / "model", manifest.model_copy(update=change), weights)
    with pytest.raises(InputError) as error:
        load_model(tmp_path / "model")
    assert error.value.source == tmp_path / "model"
