"""The study's output files. The report's tables and figures are numbered as in the paper."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from plyscope.core.io.atomic import write_file_atomically
from plyscope.core.reporting.html import write_report
from plyscope.ct.reporting.error_overlays import ERROR_COLORS
from plyscope.ct.reporting.images import convert_to_8_bit, encode_image, get_phase_color
from plyscope.ct.study.charts import BarPanel, plot_bars, plot_mcc_by_fraction
from plyscope.ct.study.data import StudyData
from plyscope.ct.study.results import (
    RESULT_FILENAME,
    ModelEntry,
    StudyResult,
    summarize_outcome,
    write_leaderboard,
    write_scores,
)
from plyscope.ct.study.scan_scoring import compute_preview_stride
from plyscope.ct.study.scoring import RegionScores
from plyscope.ct.study.trial import CONVERGENCE_LOSS_RATIO
from plyscope.ct.types import Array
from plyscope.ct.volume import get_complete_voxel_size


def write_outputs(output_directory: Path, study: StudyResult, data: StudyData) -> list[Path]:
    """Create or replace leaderboard.csv, scores.csv, report.html and result.json.

    No file is replaced until all four have been rendered.

    Parameters
    ----------
    output_directory
        The study's directory.
    study
        The study's result.
    data
        The study's data, for the report's images.

    Returns
    -------
    list
        The paths of the four files.
    """
    with tempfile.TemporaryDirectory() as temporary_directory:
        write_leaderboard(Path(temporary_directory, "leaderboard.csv"), study)
        write_scores(Path(temporary_directory, "scores.csv"), study)
        _write_html_report(Path(temporary_directory, "report.html"), study, data)
        Path(temporary_directory, RESULT_FILENAME).write_text(study.to_json() + "\n", encoding="utf-8")
        paths = sorted(Path(temporary_directory).iterdir())
        for path in paths:
            write_file_atomically(output_directory / path.name, path.read_bytes())
    return [output_directory / path.name for path in paths]


def _write_html_report(path: Path, study: StudyResult, data: StudyData) -> None:
    status_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for result in study.trials:
        status_counts[result.trial.family][result.status] += 1
    status_counts["all"] = Counter(result.status for result in study.trials)
    results, entries = study.trials_by_name, study.models + study.baselines
    best_results = [results[entry.trial] for entry in study.models if entry.trial]
    first_phase, *other_phases = study.phases
    scan = data.scan
    write_report(
        path,
        "ct/study/templates/report.html",
        study=study,
        data=data,
        best_trials={
            result.trial.name: result.trial.get_settings() | summarize_outcome(result)
            for result in best_results
        },
        status_counts=status_counts,
        convergence_margin_percent=round(100 * (1 - CONVERGENCE_LOSS_RATIO)),
        devices=sorted({result.device for result in study.trials if result.device}),
        ranked_entries=sorted(
            entries, key=lambda entry: (not entry.scores, -(entry.compute_mean_mcc(study.phases) or 0))
        ),
        best_and_worst_entries=_select_best_and_worst(study),
        slice_image=scan and _encode_preview(scan.middle_slice, compute_preview_stride(scan.shape)),
        patch_image=_encode_preview(data.preview_patch.image, 1),
        cost_chart=_plot_costs(study),
        particle_charts={phase: _plot_particles(study, data, phase) for phase in study.phases if scan},
        mcc_by_fraction_chart=plot_mcc_by_fraction(
            study.models, study.baselines, first_phase, list(data.training_sets)
        ),
        mean_mcc_charts={phase: _plot_mean_mcc(entries, phase) for phase in other_phases},
        phase_colors={phase: get_phase_color(label) for label, phase in enumerate(study.phases, 1)},
        error_colors=ERROR_COLORS,
        format_region_mean=_format_region_mean,
    )


def _encode_preview(image: Array, stride: int) -> str:
    return encode_image(convert_to_8_bit(image[::stride, ::stride], *np.quantile(image, [0.002, 0.998])))


def _format_region_mean(region_scores: RegionScores, phase: str, metric: str, digits: int) -> str:
    """Format a metric's mean over the regions and, for two or more values, its standard deviation."""
    values = [getattr(phase_scores[phase], metric) for phase_scores in region_scores.values()]
    values = [value for value in values if value is not None]
    if len(values) < 2:
        return f"{values[0]:.{digits}f}" if values else "–"
    return f"{np.mean(values):.{digits}f} ± {np.std(values, ddof=1):.{digits}f}"


def _plot_costs(study: StudyResult) -> str:
    results = study.trials_by_name

    def get_prediction_seconds(entry: ModelEntry) -> list[float]:
        return [entry.scores.scan.seconds] if entry.scores and entry.scores.scan else []

    panels = [
        BarPanel("control loss", lambda entry: [results[str(entry.trial)].control_loss]),
        BarPanel("training (s)", lambda entry: [results[str(entry.trial)].history.seconds]),
    ]
    if any(map(get_prediction_seconds, study.models)):
        panels.append(BarPanel("prediction (s)", get_prediction_seconds))
    return plot_bars([entry for entry in study.models if entry.trial], panels)


def _plot_particles(study: StudyResult, data: StudyData, phase: str) -> str:
    unit = "µm³" if data.scan and get_complete_voxel_size(data.scan.voxel_size) else "voxels"
    ground_truth = study.scan_ground_truth

    def build_panel(title: str, statistic: str) -> BarPanel:
        def get_values(entry: ModelEntry) -> list[float | None]:
            scan = entry.scores and entry.scores.scan
            return [getattr(scan.phases[phase], statistic)] if scan else []

        true_value = getattr(ground_truth.phases[phase], statistic) if ground_truth else None
        return BarPanel(title, get_values, true_value)

    panels = [
        build_panel(f"{phase} (%)", "fraction_percent"),
        build_panel("particles", "count"),
        build_panel(f"mean volume ({unit})", "mean_volume"),
    ]
    return plot_bars(study.models, panels)


def _plot_mean_mcc(entries: Sequence[ModelEntry], phase: str) -> str:
    def get_values(entry: ModelEntry) -> list[float | None]:
        return [score.mcc for score in entry.get_phase_scores(phase)]

    return plot_bars(entries, [BarPanel(f"MCC for {phase}", get_values, limits=(0, 1))])


def _select_best_and_worst(study: StudyResult) -> list[ModelEntry]:
    """Select the best and the worst architecture, each with its smallest and its largest training set."""
    entries_by_name = defaultdict(list)
    for entry in sorted(study.models, key=lambda entry: entry.set_size):
        if entry.trial and entry.scores and entry.scores.scan:
            entries_by_name[entry.name].append(entry)
    ranked = sorted(
        entries_by_name.values(),
        key=lambda entries: -np.mean([entry.compute_mean_mcc(study.phases) or 0 for entry in entries]),
    )
    return [entry for entries in _get_first_and_last(ranked) for entry in _get_first_and_last(entries)]


def _get_first_and_last[T](items: list[T]) -> list[T]:
    return items[:1] + items[1:][-1:]
