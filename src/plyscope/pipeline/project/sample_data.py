"""Writing of the synthetic sample to a project's data directory."""

import logging
import os
from pathlib import Path

from plyscope.core.errors import InputError
from plyscope.core.io.atomic import create_directory_atomically
from plyscope.pipeline.paths import CT_DATASET, DATA_DIRECTORY, TAPE_DATASET

log = logging.getLogger(__name__)

_DVC_FILE = Path("data.dvc")
_SAMPLE_HASH_KEY = "sample_md5"


def ensure_sample_data() -> None:
    """Write the synthetic sample to data/ and add it to DVC, unless data/ exists.

    An existing data/ belongs to the user, and is never modified.

    Raises
    ------
    InputError
        If data/ is absent and data.dvc is unreadable or tracks data other than the sample.
    """
    if os.path.lexists(DATA_DIRECTORY):
        return
    if _DVC_FILE.exists():
        _require_sample_hash()
    from dvc.repo import Repo
    from dvc.utils.serialize import modify_yaml

    from plyscope.ct.synthetic.sample import write_sample as write_ct_sample
    from plyscope.tape.synthetic.sample import write_sample as write_tape_sample

    log.info("Writing the synthetic sample to %s/", DATA_DIRECTORY)
    with create_directory_atomically(DATA_DIRECTORY) as temporary_directory:
        write_ct_sample(temporary_directory / CT_DATASET.name)
        write_tape_sample(temporary_directory / TAPE_DATASET.name)
    with Repo() as repo:
        repo.add(str(DATA_DIRECTORY))
    with modify_yaml(_DVC_FILE) as fields:
        fields["meta"] = {_SAMPLE_HASH_KEY: fields["outs"][0]["md5"]}


def _require_sample_hash() -> None:
    """Raise `InputError` unless data.dvc tracks the sample."""
    from plyscope.pipeline.params import read_dvc_yaml

    removal_hint = f"remove {_DVC_FILE} to start from the sample"
    # `dvc add` keeps `meta` when the data changes, so the sample is identified by its hash, not by a flag.
    match read_dvc_yaml(_DVC_FILE):
        case {"outs": [{"md5": data_hash}, *_], "meta": dict() as meta} if (
            meta.get(_SAMPLE_HASH_KEY) == data_hash
        ):
            return
        case {"outs": [{"md5": _}, *_]}:
            cause = f"tracks data other than the sample, and {DATA_DIRECTORY}/ is absent"
            raise InputError(cause, _DVC_FILE, f"Fetch it with `dvc pull {_DVC_FILE}`, or {removal_hint}")
        case _:
            raise InputError("has no key outs[0].md5", _DVC_FILE, f"Restore it from Git, or {removal_hint}")
