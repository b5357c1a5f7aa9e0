"""The charts of the study's report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.patches import Patch

from plyscope.core.reporting.charts import COLORS, create_chart
from plyscope.ct.study.results import ModelEntry

_MARKERS = "osD^vP"
_BASELINE_LINE_STYLES = ("--", ":", "-.")
_LINE_COLOR_COUNT = 6  # the palette's yellow is too pale for a line, and its black marks the baselines


@dataclass(frozen=True)
class BarPanel:
    """One panel of a bar chart.

    Attributes
    ----------
    title
        The label of the value axis.
    get_values
        Returns a model's measurements. Its bar shows their mean and, for two or more, their standard
        deviation. None values are ignored.
    ground_truth
        The position of a dashed reference line, if any.
    limits
        The limits of the value axis. None is automatic.
    """

    title: str
    get_values: Callable[[ModelEntry], Sequence[float | None]]
    ground_truth: float | None = None
    limits: tuple[float | None, float | None] = (0, None)


def plot_bars(entries: Sequence[ModelEntry], panels: Sequence[BarPanel]) -> str:
    """Plot horizontal bars, with one row per model name and one bar per training set size.

    Parameters
    ----------
    entries
        The models.
    panels
        The quantities to plot, side by side.

    Returns
    -------
    str
        The chart's data URI.
    """
    names = list(dict.fromkeys(entry.name for entry in entries))
    set_sizes = sorted({entry.set_size for entry in entries})
    colors = {size: COLORS[index % len(COLORS)] for index, size in enumerate(set_sizes)}
    rows = [[entry for entry in entries if entry.name == name] for name in names]
    max_bar_count = max(map(len, rows))
    bar_height = 0.8 / max_bar_count

    with create_chart(height=0.9 + len(names) * (0.14 + 0.07 * max_bar_count)) as chart:
        axes_row = chart.figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
        for axes, panel in zip(axes_row, panels, strict=True):
            for row_index, row in enumerate(rows):
                for bar_index, entry in enumerate(row):
                    if values := [value for value in panel.get_values(entry) if value is not None]:
                        deviation = np.std(values, ddof=1) if len(values) > 1 else None
                        y = row_index + (bar_index - (len(row) - 1) / 2) * bar_height
                        style = {"color": colors[entry.set_size], "error_kw": {"linewidth": 0.8}}
                        axes.barh(y, np.mean(values), bar_height, xerr=deviation, **style)
            if panel.ground_truth is not None:
                axes.axvline(panel.ground_truth, color="black", linestyle="--", linewidth=1)
            axes.set(xlabel=panel.title, xlim=panel.limits, ylim=(len(names) - 0.5, -0.5))
            axes.set_yticks(range(len(names)), [_truncate_label(name) for name in names])
            axes.locator_params("x", nbins=5)
            axes.ticklabel_format(axis="x", scilimits=(-5, 5))  # six-digit tick labels would overlap
        handles = [Patch(color=color, label=f"{size} training patches") for size, color in colors.items()]
        chart.figure.legend(handles=handles, loc="outside upper right", ncols=min(len(handles), 4))
    return chart.uri


def plot_mcc_by_fraction(
    models: Sequence[ModelEntry], baselines: Sequence[ModelEntry], phase: str, set_sizes: Sequence[int]
) -> str:
    """Plot each model's MCC against the phase's true fraction in each test region.

    Parameters
    ----------
    models
        The networks. One that the study did not train appears in every panel.
    baselines
        The thresholding baselines, at most three. They appear in every panel.
    phase
        The phase's name.
    set_sizes
        The training set sizes, one per panel.

    Returns
    -------
    str
        The chart's data URI.
    """
    styles: dict[str, dict[str, str]] = {}
    for index, name in enumerate(dict.fromkeys(entry.name for entry in models)):
        marker_index, color_index = divmod(index, _LINE_COLOR_COUNT)
        styles[name] = {"color": COLORS[color_index], "marker": _MARKERS[marker_index % len(_MARKERS)]}
    for index, entry in enumerate(baselines):
        styles[entry.name] = {"color": "black", "marker": "x", "linestyle": _BASELINE_LINE_STYLES[index]}

    with create_chart(height=3.6) as chart:
        axes_row = chart.figure.subplots(1, len(set_sizes), sharey=True, squeeze=False)[0]
        handles = {}
        for axes, size in zip(axes_row, set_sizes, strict=True):
            panel_models = [entry for entry in models if entry.set_size == size or not entry.trial]
            for entry in [*panel_models, *baselines]:
                points = sorted(
                    (score.true_fraction_percent, score.mcc)
                    for score in entry.get_phase_scores(phase)
                    if score.mcc is not None
                )
                if points:
                    (handles[_truncate_label(entry.name)],) = axes.plot(
                        *zip(*points, strict=True), markersize=4, linewidth=1, **styles[entry.name]
                    )
            axes.set(title=f"{size} training patches", xlabel=f"{phase} in the region (%)")
        axes_row[0].set(ylabel="MCC", ylim=(None, 1))
        chart.figure.legend(handles.values(), handles, loc="outside right upper")
    return chart.uri


def _truncate_label(name: str) -> str:
    return name if len(name) <= 34 else f"{name[:16]}…{name[-17:]}"
