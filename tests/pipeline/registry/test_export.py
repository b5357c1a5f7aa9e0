import shutil
from pathlib import Path

import pytest

from plyscope.core.errors import InputError
from plyscope.pipeline.registry.promotion import promote_version, roll_back_champion

pytestmark = pytest.mark.integration

EXPORT_DIRECTORY = Path("models/tape")


def read_export_files():
    return {path.name: path.read_bytes() for path in EXPORT_DIRECTORY.iterdir()}


def test_export_remains_champion_after_store_is_lost(registry, monkeypatch, empty_store):
    registry.register_new_bundle("worst", 0.1)
    registry.register_new_bundle("best", 0.9)
    shutil.copytree("models", "clone/models")
    shutil.copytree(empty_store, "clone/mlflow")
    monkeypatch.chdir("clone")
    registry.register_new_bundle("worse", 0.5)
    assert registry.get_exported_champion() == ("best", 1)


def test_export_and_stored_copy_restore_each_other(registry):
    registry.register_new_bundle("a", 0.5)
    registry.register_new_bundle("b", 0.9)
    shutil.rmtree("mlflow/artifacts")
    with pytest.raises(InputError, match=r"manifest\.json") as raised:
        roll_back_champion("tape")
    assert raised.value.source.is_relative_to(Path("mlflow/artifacts").resolve())
    assert registry.get_exported_champion() == ("b", 2)

    (EXPORT_DIRECTORY / "weights.safetensors").write_bytes(b"damaged")
    promote_version("tape", "champion")
    assert read_export_files()["weights.safetensors"] == Path("b/weights.safetensors").read_bytes()


@pytest.mark.parametrize("content", ["trained model", "export with extra file"])
def test_user_files_in_export_directory_are_not_replaced(registry, content):
    if content == "trained model":
        shutil.copytree(registry.write_bundle("external", 0.1), EXPORT_DIRECTORY)
    else:
        registry.register_new_bundle("first", 0.1)
        (EXPORT_DIRECTORY / "notes.txt").write_text("user content")
    original_files = read_export_files()
    with pytest.raises(InputError) as raised:
        registry.register_new_bundle("better", 0.9)
    assert raised.value.source == EXPORT_DIRECTORY.resolve()
    assert read_export_files() == original_files
