"""The study's HTML report. Its findings are computed from the scores, so they apply to any dataset."""

from pathlib import Path
from statistics import mean

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from plyscope.core.reporting.charts import create_chart
from plyscope.core.reporting.html import write_report
from plyscope.tape.reporting.charts import count_steps_before_full_contact, draw_dic_curves
from plyscope.tape.study.baselines import MEAN_CURVE_BASELINE
from plyscope.tape.study.findings import check_findings
from plyscope.tape.study.open_set import FALSE_ALARM_RATE
from plyscope.tape.study.results import SPLITS, StudyResult, TrialResult, TrialsByModel
from plyscope.tape.study.trials import PRODUCTION_ARCHITECTURE
from plyscope.tape.training.scoring import OUTLIER_THRESHOLD_PERCENT

_SPLIT_TITLES = {"specimen": "Specimens held out", "random": "Random split"}
_DETAILED_MODELS = (f"{PRODUCTION_ARCHITECTURE} k=5", "rrae k=5")
_DESCRIPTOR_PAIRS = ((0, 1), (2, 3), (0, 4))
_MAX_LABEL_LENGTH = 24


def write_study_report(path: Path, study: StudyResult) -> None:
    """Write the report as one self-contained HTML file.

    Parameters
    ----------
    path
        The output file.
    study
        The study's results.
    """
    trials = study.group_trials_by_model()
    specimen_trials = {model: trials_by_split["specimen"] for model, trials_by_split in trials.items()}
    detailed_trials = [
        specimen_trials[model] for model in _DETAILED_MODELS if specimen_trials[model].descriptors
    ]
    best_delta_dic, best_model = min(
        (trial.scores.delta_dic_mean, model)
        for model, trial in specimen_trials.items()
        if trial.scores.delta_dic_mean is not None
    )
    step_um = study.geometry.contact.cell_height
    write_report(
        path,
        "tape/study/templates/study.html",
        study=study,
        trials=trials,
        split_titles=_SPLIT_TITLES,
        findings={
            split: check_findings({model: trials[model][split].scores for model in trials})
            for split in SPLITS
        },
        best_model=best_model,
        best_delta_dic=best_delta_dic,
        outlier_threshold_percent=OUTLIER_THRESHOLD_PERCENT,
        false_alarm_rate=FALSE_ALARM_RATE,
        mean_detection_rate=mean(study.detection.values()) if study.detection else None,
        rank_chart=_plot_scores_by_rank(trials),
        error_chart=_plot_error_distributions(trials),
        example_charts={trial.model: _plot_example_curves(trial, step_um) for trial in detailed_trials},
        descriptor_chart=_plot_descriptors(detailed_trials, study) if detailed_trials else None,
        confusion_chart=_plot_confusion_matrices(detailed_trials, study.classes) if detailed_trials else None,
        convergence_chart=_plot_convergence(study),
    )


def _plot_scores_by_rank(trials: TrialsByModel) -> str:
    panels = (
        ("delta_dic_mean", "Mean δ DIC (%)", 1),
        ("accuracy", "Class accuracy (%)", 100),
        ("reconstruction_um", "Reconstruction error (µm RMS)", 1),
    )
    models = [model for model in trials if model.startswith("rrae k=")]
    ranks = np.arange(len(models)) + 1
    with create_chart() as chart:
        for axes, (field, label, factor) in zip(chart.figure.subplots(1, 3), panels, strict=True):
            for split in SPLITS:
                scores = [trials[model][split].scores for model in models]
                values = factor * np.array([getattr(model_scores, field) for model_scores in scores], float)
                (line,) = axes.plot(ranks, values, "o-", label=_SPLIT_TITLES[split])
                baselines = {
                    "delta_dic_mean": trials[MEAN_CURVE_BASELINE][split].scores.delta_dic_mean,
                    "reconstruction_um": scores[0].flat_line_um,
                }
                if baseline := baselines.get(field):
                    axes.axhline(baseline, linestyle=":", color=line.get_color())
            axes.set(xlabel="Descriptors k", ylabel=label, xticks=ranks)
            axes.set_ylim(0, 103 if field == "accuracy" else 1.08 * axes.get_ylim()[1])
        chart.figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return chart.uri


def _plot_error_distributions(trials: TrialsByModel) -> str:
    models = [model for model in trials if all(trial.scores.deltas for trial in trials[model].values())]
    with create_chart(height=4.2) as chart:
        for axes, split in zip(chart.figure.subplots(1, 2, sharex=True, sharey=True), SPLITS, strict=True):
            deltas = [np.maximum(trials[model][split].scores.deltas or [], 0.01) for model in models]
            axes.boxplot(deltas, orientation="horizontal", flierprops={"markersize": 2})
            axes.set_yticks(np.arange(len(models)) + 1, models)
            axes.set(
                xscale="log", xlabel="δ DIC (%)", title=_SPLIT_TITLES[split], ylim=(len(models) + 0.6, 0.4)
            )
            axes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    return chart.uri


def _plot_example_curves(trial: TrialResult, step_um: float) -> str:
    with create_chart(height=2.4) as chart:
        panels = chart.figure.subplots(1, 3)
        for axes, (name, curves) in zip(panels, trial.scores.examples.items(), strict=True):
            draw_dic_curves(axes, curves.predicted, curves.simulated, step_um)
            axes.set_title(f"{name.capitalize()}: {curves.delta_dic:.2f}%")
        chart.figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    return chart.uri


def _plot_descriptors(trials: list[TrialResult], study: StudyResult) -> str:
    labels = np.array(study.test_labels["specimen"])
    with create_chart(height=2.8 * len(trials)) as chart:
        for row, trial in zip(chart.figure.subplots(len(trials), 3, squeeze=False), trials, strict=True):
            descriptors = np.array(trial.descriptors)
            for axes, (x_index, y_index) in zip(row, _DESCRIPTOR_PAIRS, strict=True):
                for label, name in enumerate(study.classes):
                    axes.plot(
                        descriptors[labels == label, x_index],
                        descriptors[labels == label, y_index],
                        "o^sD"[label // 10 % 4],
                        color=colormaps["tab10"](label % 10),
                        markersize=3,
                        label=f" {name[:_MAX_LABEL_LENGTH]}",  # legends skip labels that start with "_"
                    )
                axes.set(xlabel=f"Descriptor {x_index + 1}", ylabel=f"Descriptor {y_index + 1}")
            row[1].set_title(trial.model)
        chart.figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", markerscale=2)
    return chart.uri


def _plot_confusion_matrices(trials: list[TrialResult], classes: list[str]) -> str:
    tick_labels = [name[:_MAX_LABEL_LENGTH] for name in classes]
    ticks = np.arange(len(classes)) + 0.5
    with create_chart(height=4.2) as chart:
        for axes, trial in zip(chart.figure.subplots(1, len(trials), squeeze=False)[0], trials, strict=True):
            counts = np.array(trial.scores.confusion)
            axes.pcolormesh(counts, cmap="Blues", vmin=0, vmax=2 * counts.max())
            for row, column in np.argwhere(counts):
                axes.text(
                    ticks[column], ticks[row], counts[row, column], ha="center", va="center", fontsize=7
                )
            axes.set_xticks(ticks, tick_labels, rotation=90)
            axes.set_yticks(ticks, tick_labels)
            axes.set(xlabel="Predicted", ylabel="True", title=trial.model, ylim=(len(classes), 0), aspect=1)
    return chart.uri


def _plot_convergence(study: StudyResult) -> str:
    step_um = study.geometry.contact.cell_height
    *coarser_points, finest_point = study.convergence
    with create_chart() as chart:
        curve_axes, error_axes = chart.figure.subplots(1, 2)
        for point in study.convergence:
            travels_um = np.arange(len(point.example)) * step_um
            curve_axes.plot(travels_um, point.example, label=f"{point.cell_height_um:g} µm")
        max_travel_um = (count_steps_before_full_contact(study.convergence[0].example) + 5) * step_um
        curve_axes.set(xlabel="Plate travel (µm)", ylabel="DIC", xlim=(0, max_travel_um))
        curve_axes.legend(title="εz", loc="lower right")
        cell_heights_um = [point.cell_height_um for point in coarser_points]
        error_axes.semilogx(cell_heights_um, [point.delta_dic for point in coarser_points], "o-")
        error_axes.set_xticks(cell_heights_um, [f"{height_um:g}" for height_um in cell_heights_um])
        error_axes.minorticks_off()
        error_axes.set(xlabel="εz (µm)", ylabel=f"δ DIC against εz = {finest_point.cell_height_um:g} µm (%)")
        error_axes.set_ylim(bottom=0)
    return chart.uri
