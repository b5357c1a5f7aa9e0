"""The stage `tape-study`."""

import json

from plyscope.core.io.atomic import write_file_atomically
from plyscope.pipeline.params import Params
from plyscope.pipeline.paths import TAPE_DATASET, TAPE_RESULTS, get_project_root
from plyscope.pipeline.stages.dvc_outputs import write_metrics
from plyscope.pipeline.tracking.runs import start_run
from plyscope.tape.config import DatasetConfig, StudyConfig
from plyscope.tape.study.runner import run_study

_STUDY_DIRECTORY = TAPE_RESULTS / "study"
_SUMMARY_MODELS = ("rrae k=5", "rrae-invariant k=5")
_SUMMARY_METRICS = ("accuracy", "delta_dic_mean")


def run_tape_study(params: Params) -> None:
    """Run the study at the size of ``preset``, with the dataset settings and the seed of ``tape``.

    Parameters
    ----------
    params
        The content of params.yaml.
    """
    shared_settings = params.tape.model_dump(mode="json", include={*DatasetConfig.model_fields, "seed"})
    run_tracked_study(StudyConfig.model_validate(shared_settings | {"preset": params.preset}))


def run_tracked_study(config: StudyConfig) -> None:
    """Run the study, and record it for DVC and in MLflow.

    The study is one parent run, with one child run per model that holds its scores under both splits.

    Parameters
    ----------
    config
        The study's settings.
    """
    # The trial cache is in the original project, so that queued DVC experiments share it.
    result = run_study(TAPE_DATASET, _STUDY_DIRECTORY, config, get_project_root() / TAPE_RESULTS / "trials")
    summary: dict[str, float] = {}
    tags = {"synthetic": str(result.synthetic), "preset": config.preset}
    with start_run("tape-study", f"study, {config.preset}", result.data_hash, tags=tags) as parent:
        for model_name, trials in result.group_trials_by_model().items():
            metrics = {
                f"{split}.{key}": value
                for split, trial in trials.items()
                for key, value in trial.scores.to_metrics().items()
            }
            primary = trials["specimen"]
            settings = primary.settings.model_dump(exclude={"split"}) if primary.settings else {}
            with start_run("tape-study", model_name, result.data_hash, parent=parent, tags=tags) as run:
                run.log_batch(settings, metrics | {"parameters": primary.parameters}, primary.history)
            if model_name in _SUMMARY_MODELS:
                architecture = model_name.split()[0]
                summary |= {
                    f"{architecture}.{key}": value
                    for key, value in metrics.items()
                    if key.endswith(_SUMMARY_METRICS)
                }
        if result.detection:
            summary["unknown_detection"] = sum(result.detection.values()) / len(result.detection)
        parent.log_batch(config.model_dump(mode="json"), summary)
        parent.log_artifact(_STUDY_DIRECTORY)
    write_metrics(TAPE_RESULTS / "study-metrics.json", summary)
    errors_by_rank = [
        {"k": trial.settings.rank, "delta_dic": trial.scores.delta_dic_mean}
        for trial in result.trials
        if trial.settings and trial.settings.arch == "rrae" and trial.split == "specimen"
    ]
    write_file_atomically(TAPE_RESULTS / "study-ranks.json", json.dumps(errors_by_rank) + "\n")
