"""The stage `tape-register`."""

from functools import cache
from pathlib import Path

from plyscope import tape
from plyscope.core.errors import InputError
from plyscope.core.io.atomic import write_file_atomically
from plyscope.pipeline.params import Params
from plyscope.pipeline.paths import TAPE_DATASET, TAPE_MODEL, TAPE_RESULTS
from plyscope.pipeline.registry.promotion import register_candidate
from plyscope.tape.datasets.dataset import TapeDataset
from plyscope.tape.datasets.loading import load_dataset
from plyscope.tape.datasets.splitting import split_dataset
from plyscope.tape.training.scoring import score_model


def register_tape_model(params: Params) -> None:
    """Register the production model, and compare it to the champion on the current held-out specimens.

    Parameters
    ----------
    params
        The content of params.yaml.
    """

    @cache  # loaded on first use, as many promotion decisions need no score
    def load_test_split() -> TapeDataset:
        dataset = load_dataset(TAPE_DATASET, params.tape)
        _, test_split = split_dataset(dataset, "specimen", params.tape.split_seed)
        return test_split

    decision = register_candidate(TAPE_MODEL, lambda bundle: _score_bundle(bundle, load_test_split()))
    write_file_atomically(TAPE_RESULTS / "champion.json", decision.model_dump_json(indent=2) + "\n")


def _score_bundle(bundle: Path, test_split: TapeDataset) -> float:
    """Return minus the sum of δ_DIC and the class error, both in percent. A missing head counts as 100."""
    model = tape.load_model(bundle)
    same_geometry = all(getattr(model.manifest, name) == value for name, value in test_split.geometry)
    if not same_geometry or model.manifest.classes != test_split.classes:
        raise InputError("the model's classes, spacing, length or filter differ from the dataset's")
    metrics = score_model(model, test_split).to_metrics()
    return -metrics.get("delta_dic_mean", 100) - 100 * (1 - metrics.get("accuracy", 0))
