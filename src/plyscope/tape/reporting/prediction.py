"""The output files of `tape predict -o`."""

import hashlib
import math
from datetime import datetime
from itertools import zip_longest
from pathlib import Path

import numpy as np

from plyscope.core.io.atomic import create_directory_atomically
from plyscope.core.io.csv_writer import write_csv
from plyscope.core.io.hashing import hash_json
from plyscope.core.reporting.charts import create_chart
from plyscope.core.reporting.html import write_report
from plyscope.tape.config import CONTACT_LEVELS
from plyscope.tape.inference.results import RESULT_FILENAME, Prediction, ProfilePrediction, Specimen
from plyscope.tape.metrology.filters import level_profiles
from plyscope.tape.profiles import Profiles
from plyscope.tape.reporting.charts import draw_dic_curves
from plyscope.tape.types import FloatArray

_MAX_LISTED_PROFILES = 30
_MAX_DRAWN_CURVES = 60
_MAX_VECTOR_MARKERS = 2000
_SCALAR_FIELDS = (
    "name",
    "tape_class",
    "nearest_class",
    "novelty",
    "verdict",
    "gap_percent",
    "beyond_model",
    "points",
    "spacing_um",
    "filled_points",
    "windows",
)


def write_prediction(output_directory: Path | str, prediction: Prediction, profiles: Profiles) -> None:
    """Write result.json, profiles.csv, curves.csv and report.html atomically.

    Parameters
    ----------
    output_directory
        The output path: absent, or an empty directory.
    prediction
        The result of `predict`.
    profiles
        The profiles that were passed to `predict`.

    Raises
    ------
    InputError
        If `output_directory` exists and is not empty.
    """
    with create_directory_atomically(Path(output_directory)) as directory:
        (directory / RESULT_FILENAME).write_text(prediction.model_dump_json(), encoding="utf-8")
        _write_profile_table(directory / "profiles.csv", prediction)
        _write_curve_table(directory / "curves.csv", prediction.specimen)
        _write_html_report(directory / "report.html", prediction, profiles)


def _write_profile_table(path: Path, prediction: Prediction) -> None:
    specimen = prediction.specimen
    header = [
        *(ProfilePrediction.model_fields[field].alias or field for field in _SCALAR_FIELDS),
        *(f"travel_{level}_um" for level in CONTACT_LEVELS),
        *(f"descriptor_{index + 1}" for index in range(len(specimen.descriptors))),
        *(f"probability_{name}" for name in specimen.probabilities or {}),
        "synthetic_model",
    ]
    rows = (
        [
            *(getattr(result, field) for field in _SCALAR_FIELDS),
            *result.travel_um.values(),
            *result.descriptors,
            *(result.probabilities or {}).values(),
            result.model.synthetic,
        ]
        for result in prediction.profiles
    )
    write_csv(path, header, rows)


def _write_curve_table(path: Path, specimen: Specimen) -> None:
    dic_pairs = zip_longest(specimen.dic, specimen.dic_simulated, fillvalue=1.0)
    rows = ((step * specimen.step_um, *dic_pair) for step, dic_pair in enumerate(dic_pairs))
    write_csv(path, ["travel_um", "dic", "dic_simulated"], rows)


def _write_html_report(path: Path, prediction: Prediction, profiles: Profiles) -> None:
    results, settings = prediction.profiles, prediction.settings
    travels_um = np.array([result.travel_um[str(settings.contact_level)] for result in results])
    max_travel_index = int(travels_um.argmax())
    heights_um = np.concatenate(profiles.lines).astype("<f8", copy=False)
    write_report(
        path,
        "tape/reporting/templates/prediction.html",
        prediction=prediction,
        source_name=Path(prediction.source).name if prediction.source else "profiles",
        listed_profiles=_select_listed_profiles(prediction, travels_um),
        max_travel_profile=results[max_travel_index],
        filled_point_count=sum(profiles.filled_points),
        contact_chart=_plot_contact(prediction, travels_um),
        profile_chart=_plot_profile(profiles.lines[max_travel_index], profiles.spacing_um),
        date=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        heights_hash=hashlib.sha256(heights_um.data).hexdigest(),
        settings_hash=hash_json(settings.model_dump(mode="json")),
    )


def _select_listed_profiles(prediction: Prediction, travels_um: FloatArray) -> list[ProfilePrediction]:
    """If there are too many profiles, prefer those of a deviating class, and then the longest travels."""
    results, specimen_class = prediction.profiles, prediction.specimen.tape_class
    if len(results) <= _MAX_LISTED_PROFILES:
        return results
    indices = sorted(
        range(len(results)),
        key=lambda index: (results[index].tape_class == specimen_class, -travels_um[index]),
    )
    return [results[index] for index in indices[:_MAX_LISTED_PROFILES]]


def _plot_contact(prediction: Prediction, travels_um: FloatArray) -> str:
    specimen, results, settings = prediction.specimen, prediction.profiles, prediction.settings
    with create_chart() as chart:
        curve_axes, travel_axes = chart.figure.subplots(1, 2)
        if len(results) > 1:
            for result in results[:: math.ceil(len(results) / _MAX_DRAWN_CURVES)]:
                curve = result.dic_simulated
                curve_axes.plot(np.arange(len(curve)) * specimen.step_um, curve, color="0.85", linewidth=0.6)
        predicted = None if specimen.gap_percent is None else specimen.dic
        draw_dic_curves(curve_axes, predicted, specimen.dic_simulated, specimen.step_um)
        curve_axes.legend(loc="upper left")

        is_rasterized = len(results) > _MAX_VECTOR_MARKERS
        travel_axes.plot(np.arange(len(results)) + 1, travels_um, "o", markersize=3, rasterized=is_rasterized)
        if settings.max_travel:
            travel_axes.axhline(settings.max_travel, color="C1", label="Limit")
            travel_axes.legend(loc="lower right")
        travel_axes.set(xlabel="Profile", ylabel=f"Travel to {settings.contact_level}% contact (µm)")
        travel_axes.set_ylim(0, 1.1 * max(travels_um.max(), settings.max_travel or specimen.step_um))
        travel_axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    return chart.uri


def _plot_profile(heights_um: FloatArray, spacing_um: float) -> str:
    with create_chart(height=2.2) as chart:
        axes = chart.figure.subplots()
        positions_mm = np.arange(len(heights_um)) * spacing_um / 1000
        axes.plot(positions_mm, level_profiles(heights_um[None])[0], linewidth=0.6)
        axes.set(xlabel="Position (mm)", ylabel="Height (µm)", xmargin=0)
    return chart.uri
