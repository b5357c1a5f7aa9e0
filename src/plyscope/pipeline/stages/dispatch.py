"""Lookup and execution of a stage by its name in dvc.yaml."""

from collections.abc import Callable
from pkgutil import resolve_name

from plyscope.core.errors import make_unknown_name_error
from plyscope.pipeline.params import Params, load_params

# Import paths, so that a stage imports only the libraries that it uses.
STAGES = {
    "validate": "validate:validate_data",
    "ct-train": "ct_train:train_ct_model",
    "ct-segment": "ct_segment:segment_ct_scan",
    "ct-study": "ct_study:run_ct_study",
    "ct-select": "ct_select:select_ct_champion",
    "tape-train": "tape_train:train_tape_model",
    "tape-register": "tape_register:register_tape_model",
    "tape-study": "tape_study:run_tape_study",
}


def import_stage(name: str) -> Callable[[Params], None]:
    """Import the function that implements a stage.

    Parameters
    ----------
    name
        A key of `STAGES`.

    Returns
    -------
    Callable
        The function, which takes the pipeline's parameters.

    Raises
    ------
    InputError
        If `name` is not a stage.
    """
    if name not in STAGES:
        raise make_unknown_name_error("stage", name, STAGES)
    function: Callable[[Params], None] = resolve_name(f"plyscope.pipeline.stages.{STAGES[name]}")
    return function


def run_stage(name: str) -> None:
    """Run a stage with the params.yaml of the working directory.

    Parameters
    ----------
    name
        A key of `STAGES`.

    Raises
    ------
    InputError
        If `name` is not a stage, or the parameters or the stage's inputs are invalid.
    """
    import_stage(name)(load_params())
