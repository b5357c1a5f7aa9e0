"""The summary of a batch of scans: ``batch.csv`` and ``batch.html``."""

from collections.abc import Sequence
from pathlib import Path

from plyscope.core.io.csv_writer import write_csv
from plyscope.core.reporting.charts import create_chart
from plyscope.core.reporting.html import write_report
from plyscope.ct.analysis.result import BatchEntry

_VERDICT_COLORS = {"pass": "#11692f", "fail": "#b3261e", "review": "#b87800"}
_MAX_LABELLED_ROWS = 60
_POROSITY_FIELDS = ("percent", "low_percent", "high_percent")


def write_batch_summary(directory: Path, entries: Sequence[BatchEntry], phases: Sequence[str]) -> None:
    """Write ``batch.csv`` and ``batch.html``.

    Parameters
    ----------
    directory
        An existing directory beside those of the scans, to whose reports the page links.
    entries
        The outcome for each scan.
    phases
        The phase names, without the background.
    """
    _write_table(directory / "batch.csv", entries, phases)
    write_report(
        directory / "batch.html",
        "ct/reporting/templates/batch.html",
        entries=entries,
        porosity_chart=_plot_porosity(entries),
    )


def _write_table(path: Path, entries: Sequence[BatchEntry], phases: Sequence[str]) -> None:
    measurement_columns = [f"porosity_{field}" for field in _POROSITY_FIELDS]
    measurement_columns += [f"{name}_{suffix}" for name in phases for suffix in ("percent", "count")]
    rows = []
    for entry in entries:
        row: list[object] = [entry.scan, entry.directory]
        if result := entry.result:
            row += [result.verdict, " ".join(result.reasons)]
            row += [getattr(result.porosity, field, None) for field in _POROSITY_FIELDS]
            for phase in result.phases.values():
                row += [phase.fraction_percent, phase.count]
        else:
            row += ["error", entry.error, *[None] * len(measurement_columns)]
        rows.append(row)
    write_csv(path, ["scan", "folder", "verdict", "reasons", *measurement_columns], rows)


def _plot_porosity(entries: Sequence[BatchEntry]) -> str | None:
    rows = [
        (entry.directory, entry.result.verdict, entry.result.porosity)
        for entry in entries
        if entry.result and entry.result.porosity
    ]
    if not rows:
        return None
    names, verdicts, porosities = zip(*rows, strict=True)
    with create_chart(height=1.2 + 0.22 * min(len(rows), _MAX_LABELLED_ROWS)) as chart:
        plot = chart.figure.subplots()
        for verdict, color in _VERDICT_COLORS.items():
            if indices := [index for index in range(len(rows)) if verdicts[index] == verdict]:
                percents = [porosities[index].percent for index in indices]
                lows = [porosities[index].low_percent for index in indices]
                highs = [porosities[index].high_percent for index in indices]
                plot.plot(percents, indices, "o", color=color, label=verdict)
                plot.hlines(indices, lows, highs, color=color)
        plot.axvline(porosities[0].limit_percent, color="#444", ls="--", label="limit")
        if len(rows) <= _MAX_LABELLED_ROWS:
            plot.set_yticks(range(len(rows)), [name[:40] for name in names])
        plot.set(xlabel="porosity (%)", xlim=(0, None), ylim=(len(rows) - 0.5, -0.5))
        chart.figure.legend(loc="outside upper right", ncols=4)
    return chart.uri
