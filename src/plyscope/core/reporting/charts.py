"""Matplotlib charts in the reports' style, as embedded SVG."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from plyscope.core.reporting.html import encode_data_uri

# The Okabe-Ito palette, which is distinguishable with color vision deficiency.
COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#f0e442", "#000000")
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a file name must not start a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "plyscope",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLORS),
    "legend.frameon": False,
}


@dataclass
class Chart:
    """A figure to draw on, and its data URI, which `create_chart` sets when its block ends."""

    figure: Figure
    uri: str = ""


@contextmanager
def create_chart(width: float = 9.0, height: float = 3.0, *, fitted: bool = True) -> Iterator[Chart]:
    """Create a chart, and render it when the block ends.

    Parameters
    ----------
    width, height
        The size in inches. A report is 9 inches wide.
    fitted
        Whether to fit the margins to the labels, which takes longer than the drawing. Otherwise the
        margins suit short tick labels.

    Yields
    ------
    Chart
        The chart, with an empty figure.
    """
    with matplotlib.rc_context(_STYLE):
        chart = Chart(Figure(figsize=(width, height), layout="constrained" if fitted else None))
        if not fitted:
            chart.figure.subplots_adjust(0.7 / width, 0.45 / height, 0.985, 1 - 0.35 / height, wspace=0.22)
        yield chart
        svg = io.BytesIO()
        chart.figure.savefig(svg, format="svg", metadata={"Date": None})
    chart.uri = encode_data_uri(svg.getvalue(), "image/svg+xml")
