"""The stage `ct-segment`."""

import time

from plyscope import ct
from plyscope.pipeline.params import Params
from plyscope.pipeline.paths import CT_MODEL, CT_RESULTS
from plyscope.pipeline.stages.dvc_outputs import write_metrics


def segment_ct_scan(params: Params) -> None:
    """Segment ``ct.scan`` with the production model, and write its phase fractions as metrics.

    Parameters
    ----------
    params
        The content of params.yaml.
    """
    start_time = time.perf_counter()
    result = ct.segment(params.ct.scan, CT_MODEL, CT_RESULTS / "scan", params.ct.segment)
    metrics = {f"{name}_percent": phase.fraction_percent for name, phase in result.phases.items()}
    write_metrics(CT_RESULTS / "scan.json", metrics | {"seconds": time.perf_counter() - start_time})
