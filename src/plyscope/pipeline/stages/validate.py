"""The stage `validate`."""

from plyscope.core.errors import InputError
from plyscope.core.io.atomic import write_file_atomically
from plyscope.core.io.hashing import hash_directory
from plyscope.pipeline.params import Params
from plyscope.pipeline.paths import (
    CT_DATASET,
    CT_RESULTS,
    DATA_DIRECTORY,
    RESULTS_DIRECTORY,
    TAPE_DATASET,
    TAPE_RESULTS,
    VALIDATION_STAMP_FILENAME,
)
from plyscope.pipeline.validation.ct_rules import build_ct_tables
from plyscope.pipeline.validation.runner import validate_tables
from plyscope.pipeline.validation.tape_rules import build_tape_tables


def validate_data(params: Params) -> None:
    """Validate the datasets that exist, and write the Data Docs and one stamp file per dataset.

    Each training stage depends on the stamp of its dataset, so a change to one dataset does not
    invalidate the stages of the other.

    Parameters
    ----------
    params
        The content of params.yaml.

    Raises
    ------
    InputError
        If there is no dataset, or a rule is violated.
    """
    tables = []
    if CT_DATASET.is_dir():
        tables += build_ct_tables(CT_DATASET)
    if TAPE_DATASET.is_dir():
        tables += build_tape_tables(TAPE_DATASET, params.tape)
    if not tables:
        hint = "Add a dataset, or remove this directory and run `plyscope data` to write the sample"
        raise InputError("contains neither ct/ nor tape/", DATA_DIRECTORY, hint)
    validate_tables(tables, RESULTS_DIRECTORY / "data-docs")
    for dataset, results_directory in ((CT_DATASET, CT_RESULTS), (TAPE_DATASET, TAPE_RESULTS)):
        write_file_atomically(results_directory / VALIDATION_STAMP_FILENAME, hash_directory(dataset) + "\n")
