from dataclasses import replace

import pytest

from plyscope import tape
from plyscope.core.ml.bundle import load_bundle, save_bundle
from plyscope.tape.training.trainer import train_model


@pytest.fixture(scope="module")
def small_model(two_class_dataset, two_class_detector):
    config = tape.FitConfig(arch="rrae", size="small", steps=1)
    return train_model(two_class_dataset, config, two_class_detector)[0]


def test_load_model_rejects_weights_of_another_architecture(small_model, tmp_path):
    manifest = small_model.manifest.model_copy(update={"architecture": "autoencoder"})
    replace(small_model, manifest=manifest).save(tmp_path)
    with pytest.raises(tape.InputError, match=r"network\.bottleneck\.basis") as raised:
        tape.load_model(tmp_path)
    assert raised.value.source == tmp_path


def test_load_model_rejects_a_bundle_without_novelty_detector(small_model, tmp_path):
    small_model.save(tmp_path / "complete")
    manifest, weights = load_bundle(tmp_path / "complete", tape.TapeManifest)
    del weights["novelty.means"]
    save_bundle(tmp_path / "incomplete", manifest, weights)
    with pytest.raises(tape.InputError, match=r"novelty\.means"):
        tape.load_model(tmp_path / "incomplete")


def test_load_model_does_not_report_an_internal_error_as_invalid_input(small_model, tmp_path, monkeypatch):
    def raise_runtime_error(*arguments):
        raise RuntimeError("internal")

    small_model.save(tmp_path)
    monkeypatch.setattr(type(small_model.network), "load_state_dict", raise_runtime_error)
    with pytest.raises(RuntimeError, match="internal"):
        tape.load_model(tmp_path)
