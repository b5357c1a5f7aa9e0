"""The stage `ct-study`."""

from plyscope.ct.config import ReadConfig
from plyscope.ct.study.config import StudyInputs
from plyscope.pipeline.params import Params
from plyscope.pipeline.paths import CT_DATASET, CT_MODEL, CT_RESULTS, CT_STUDY
from plyscope.pipeline.stages.dvc_outputs import write_metrics
from plyscope.pipeline.studies.ct_runner import StudyRunner
from plyscope.pipeline.studies.ct_tracking import summarize_study


def run_ct_study(params: Params) -> None:
    """Run or resume the architecture study, with the production model included in the comparison.

    Parameters
    ----------
    params
        The content of params.yaml.
    """
    read_settings = params.ct.segment.model_dump(include=set(ReadConfig.model_fields))
    inputs = StudyInputs(dataset=CT_DATASET, scan=params.ct.scan, model=[CT_MODEL], **read_settings)
    result = StudyRunner(inputs, params.ct.study, params.ct.runner, CT_STUDY).run(update=True, track=True)
    write_metrics(CT_RESULTS / "study-metrics.json", summarize_study(result))
