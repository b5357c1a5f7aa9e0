"""The stage `tape-train`."""

from plyscope import tape
from plyscope.pipeline.params import Params
from plyscope.pipeline.paths import TAPE_DATASET, TAPE_MODEL, TAPE_RESULTS
from plyscope.pipeline.stages.dvc_outputs import write_curves, write_metrics
from plyscope.pipeline.tracking.runs import BUNDLE_ARTIFACT, start_run


def train_tape_model(params: Params) -> None:
    """Train the production model, and record its scores and loss curve for DVC and in MLflow.

    Parameters
    ----------
    params
        The content of params.yaml.
    """
    manifest, history = tape.train(TAPE_DATASET, TAPE_MODEL, params.tape)
    write_metrics(TAPE_RESULTS / "metrics.json", manifest.scores)
    write_curves(TAPE_RESULTS / "curves.json", history)
    tags = {"synthetic": str(manifest.synthetic)}
    with start_run("tape", manifest.architecture, manifest.data_hash, tags=tags) as run:
        run.log_batch(manifest.settings, manifest.scores, history)
        run.log_artifact(TAPE_MODEL, BUNDLE_ARTIFACT)
