"""The stage `ct-select`."""

import logging
from functools import partial

from pydantic_core import to_json

from plyscope.core.io.atomic import write_file_atomically
from plyscope.ct.datasets.loading import load_dataset
from plyscope.ct.study.selection import (
    compute_control_mcc,
    evaluate_candidate,
    find_eligible_bundles,
    select_candidate,
)
from plyscope.pipeline.params import Params
from plyscope.pipeline.paths import CT_DATASET, CT_MODEL, CT_RESULTS, CT_STUDY
from plyscope.pipeline.registry.promotion import register_candidate

log = logging.getLogger(__name__)


def select_ct_champion(params: Params) -> None:
    """Select one of the production model and the study's eligible models, and register it as a candidate.

    Parameters
    ----------
    params
        The content of params.yaml.
    """
    dataset, config = load_dataset(CT_DATASET), params.ct.select
    bundles = [CT_MODEL, *find_eligible_bundles(CT_STUDY, config.among)]
    candidates = [evaluate_candidate(bundle, dataset) for bundle in bundles]
    selected = select_candidate(candidates, config.tie)
    log.info(
        "Selected %s from %d models: control MCC %.4f.",
        selected.directory,
        len(bundles),
        selected.control_mcc,
    )
    decision = register_candidate(selected.directory, partial(compute_control_mcc, dataset=dataset))
    selection = {"rule": config, "candidates": candidates, "chosen": selected.directory, "registry": decision}
    write_file_atomically(CT_RESULTS / "champion.json", to_json(selection, indent=2) + b"\n")
