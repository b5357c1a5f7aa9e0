"""The ``report.html`` of one scan."""

from pathlib import Path

import numpy as np

from plyscope.core.reporting.charts import create_chart
from plyscope.core.reporting.html import write_report
from plyscope.ct.analysis.accumulators import AccumulatorGroup
from plyscope.ct.analysis.axis_profiles import AxisProfiles
from plyscope.ct.analysis.particles import Particles
from plyscope.ct.analysis.result import ScanResult
from plyscope.ct.analysis.sections import Sections
from plyscope.ct.phases import is_void
from plyscope.ct.reporting.finding_pictures import FindingPicture
from plyscope.ct.reporting.images import get_phase_color
from plyscope.ct.reporting.section_previews import REGION_COLORS, render_previews
from plyscope.ct.specimen.grid import CellMap

_LISTED_PARTICLE_COUNT = 10
# In a plane with fewer specimen voxels than this, relative to the fullest plane, the fractions are noise.
_MIN_PLANE_COVERAGE = 0.05
_FRACTION_AXIS_LABEL = "volume fraction (%)"


def write_scan_report(
    path: Path,
    result: ScanResult,
    accumulators: AccumulatorGroup,
    finding_pictures: dict[int, FindingPicture],
    ambiguous_cells: CellMap | None,
) -> None:
    """Write the report of one scan or label volume.

    Parameters
    ----------
    path
        The output file.
    result
        The verdict and the measurements.
    accumulators
        The accumulators that have received all slices.
    finding_pictures
        The picture of each finding that has one, by its index in the result.
    ambiguous_cells
        The regions that may or may not be specimen, if they are known.
    """
    particles, sections = accumulators.get_result(Particles), accumulators.get_result(Sections)
    unit = "µm" if result.length_unit == "um" else "voxels"
    listed_phase = max(result.phases, key=is_void)  # the first void phase, else the first phase
    listed_rows = np.flatnonzero(particles.phase == result.phases[listed_phase].label)
    listed_rows = listed_rows[:_LISTED_PARTICLE_COUNT].copy()  # frees the rest
    write_report(
        path,
        "ct/reporting/templates/scan.html",
        result=result,
        unit=unit,
        phase_colors={name: get_phase_color(phase.label) for name, phase in result.phases.items()},
        region_colors=REGION_COLORS,
        finding_pictures=finding_pictures,
        previews=render_previews(sections, len(result.phases) + 1, result.voxel_size_um, ambiguous_cells),
        profile_chart=_plot_axis_profiles(result, accumulators.get_result(AxisProfiles)),
        size_chart=_plot_size_distribution(result, particles, unit),
        listed_phase=listed_phase,
        listed_rows=listed_rows,
        particles=particles[listed_rows],
    )


def _plot_axis_profiles(result: ScanResult, profiles: AxisProfiles) -> str:
    plotted_axes = [axis for axis in range(3) if result.shape[axis] > 1] or [2]
    with create_chart(height=2.6, fitted=False) as chart:
        plots = chart.figure.subplots(1, len(plotted_axes), squeeze=False)[0]
        for axis, plot in zip(plotted_axes, plots, strict=True):
            counts, spacing_um = profiles.counts[axis], (result.voxel_size_um or (None,) * 3)[axis]
            specimen_counts = counts.sum(axis=1)
            is_covered = specimen_counts >= _MIN_PLANE_COVERAGE * specimen_counts.max()
            percents = 100 * counts / np.where(is_covered, specimen_counts, np.nan)[:, None]
            positions = np.arange(len(counts)) * (spacing_um / 1000 if spacing_um else 1)
            for name, phase in result.phases.items():
                color = get_phase_color(phase.label)
                plot.plot(positions, percents[:, phase.label], color=color, lw=1, label=name)
            if len(profiles.porous_labels) > 1:
                porosity = percents[:, profiles.porous_labels].sum(axis=1)
                plot.plot(positions, porosity, color="#444", lw=0.7, label="porosity", zorder=1)
            plot.set(xlabel=f"{'zyx'[axis]} ({'mm' if spacing_um else 'voxels'})", ylim=(0, None))
        plots[0].set_ylabel(_FRACTION_AXIS_LABEL)
        chart.figure.legend(handles=plots[0].lines, loc="upper right", ncols=6)
    return chart.uri


def _plot_size_distribution(result: ScanResult, particles: Particles, unit: str) -> str | None:
    if not len(particles.phase):
        return None
    min_diameter, max_diameter = particles.equivalent_diameter.min(), particles.equivalent_diameter.max()
    bin_edges = np.geomspace(0.9 * min_diameter, 1.1 * max_diameter, 25)
    with create_chart(height=2.6, fitted=False) as chart:
        count_plot, volume_plot = chart.figure.subplots(1, 2)
        for name, phase in result.phases.items():
            phase_particles, color = particles.select_phase(phase.label), get_phase_color(phase.label)
            volume_percents = 100 * phase_particles.voxel_count / result.specimen_voxels
            for plot, weights in ((count_plot, None), (volume_plot, volume_percents)):
                heights = np.histogram(phase_particles.equivalent_diameter, bin_edges, weights=weights)[0]
                plot.stairs(heights, np.log10(bin_edges), color=color, label=name, lw=1.3)
        round_values = np.outer(10.0 ** np.arange(-3, 7), [1, 2, 5]).ravel()
        ticks = [value for value in round_values if bin_edges[0] <= value <= bin_edges[-1]]
        ticks = ticks or [float(f"{max_diameter:.3g}")]
        for plot, y_label in ((count_plot, "particles"), (volume_plot, _FRACTION_AXIS_LABEL)):
            plot.set(xlabel=f"equivalent diameter ({unit}, log scale)", ylabel=y_label)
            plot.set_xticks(np.log10(ticks), [f"{tick:g}" for tick in ticks])
        chart.figure.legend(handles=count_plot.patches, loc="upper right", ncols=6)
    return chart.uri
