"""The stage `ct-train`."""

from plyscope import ct
from plyscope.ct.datasets.loading import find_regions
from plyscope.pipeline.params import Params
from plyscope.pipeline.paths import CT_DATASET, CT_MODEL, CT_RESULTS, VALIDATION_STAMP_FILENAME
from plyscope.pipeline.stages.dvc_outputs import write_curves, write_metrics
from plyscope.pipeline.tracking.runs import BUNDLE_ARTIFACT, start_run


def train_ct_model(params: Params) -> None:
    """Train the production model, tune its cutoffs on the control split, and evaluate it on the test split.

    Parameters
    ----------
    params
        The content of params.yaml.
    """
    config, evaluation_directory = params.ct.train, CT_RESULTS / "evaluation"
    data_hash = (CT_RESULTS / VALIDATION_STAMP_FILENAME).read_text().strip()
    with start_run("ct", config.arch, data_hash) as run:
        model, history = ct.train(CT_DATASET, CT_MODEL, config)
        manifest = model.manifest
        metrics: dict[str, float | None] = dict(manifest.scores)
        if find_regions(CT_DATASET / "test"):
            evaluation = ct.evaluate(CT_DATASET / "test", model, evaluation_directory)
            for region, phase_scores in {"test": evaluation.phases, **evaluation.regions}.items():
                prefix = _sanitize_metric_name(region)
                metrics |= {f"{prefix}_mcc_{phase}": scores.mcc for phase, scores in phase_scores.items()}
            run.log_artifact(evaluation_directory)
        else:
            evaluation_directory.mkdir(exist_ok=True)  # DVC requires every declared output
        cutoffs = {f"cutoff_{phase}": cutoff for phase, cutoff in manifest.cutoffs.items()}
        run.log_batch({**manifest.settings, **cutoffs, "synthetic": manifest.synthetic}, metrics, history)
        run.log_artifact(CT_MODEL, BUNDLE_ARTIFACT)
    write_metrics(CT_RESULTS / "metrics.json", metrics)
    write_curves(CT_RESULTS / "curves.json", history)


def _sanitize_metric_name(name: str) -> str:
    """Replace punctuation with underscores, as MLflow rejects most of it in metric names."""
    return "".join(character if character.isalnum() else "_" for character in name)
