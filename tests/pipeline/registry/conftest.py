import shutil
from contextlib import chdir
from pathlib import Path

import pytest
import torch

from plyscope.core.ml.bundle import Manifest, read_manifest, save_bundle
from plyscope.pipeline.registry.promotion import register_candidate
from plyscope.pipeline.tracking.client import create_client


class RegistryDriver:
    """Registers minimal tape bundles in the working directory's project. A bundle stores its own score."""

    @staticmethod
    def write_bundle(name, score, *, synthetic=False, kind="tape"):
        settings = {"score": score}
        manifest = Manifest(
            kind=kind, architecture=name, synthetic=synthetic, data_hash="d", settings=settings
        )
        save_bundle(Path(name), manifest, {"weight": torch.ones(2)})
        return Path(name)

    @staticmethod
    def read_score(bundle):
        return read_manifest(bundle)["settings"]["score"]

    def register_new_bundle(self, name, score, *, synthetic=False):
        return register_candidate(self.write_bundle(name, score, synthetic=synthetic), self.read_score)

    @staticmethod
    def get_exported_champion():
        """Return the name and the version of the export, after asserting that the alias agrees with it."""
        manifest = read_manifest(Path("models/tape"))
        champion = create_client().get_model_version_by_alias("plyscope-tape", "champion")
        assert (str(champion.version), champion.tags["hash"]) == (manifest["version"], manifest["hash"])
        return manifest["architecture"], int(manifest["version"])


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """An initialized MLflow store. Tests copy it, as creating the database takes a second."""
    directory = tmp_path_factory.mktemp("empty")
    with chdir(directory):
        create_client().search_experiments()
    return directory / "mlflow"


@pytest.fixture
def registry(project_root, empty_store):
    shutil.copytree(empty_store, project_root / "mlflow")
    return RegistryDriver()
