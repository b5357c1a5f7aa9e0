import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample

from plyscope import __version__, tape
from plyscope.tape import InputError, PredictConfig
from plyscope.tape.simulation.dic_curves import compute_delta_dic

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tape_model(tape_sample, tmp_path_factory):
    """The production model, trained for fewer steps and loaded from its bundle."""
    bundle_directory = tmp_path_factory.mktemp("tape_model")
    tape.train(tape_sample, bundle_directory, tape.TrainConfig(steps=2500))
    return tape.load_model(bundle_directory)


@pytest.fixture(scope="module")
def specimen(tape_sample, tape_model):
    """The profiles of a held-out specimen of class tape-09."""
    return tape.read_profiles(tape_sample / tape_model.manifest.held_out[8])


def predict_heights(model, heights_um, spacing_um=3):
    return tape.predict(model, tape.make_profiles(heights_um, spacing_um)).profiles


def compare_curves(curve, reference):
    return compute_delta_dic(np.array(curve), np.array(reference))


def test_model_generalizes_to_held_out_specimens(tape_model):
    scores = tape_model.manifest.scores
    assert scores["accuracy"] >= 0.95
    assert scores["delta_dic_mean"] <= 0.5
    assert scores["unknown_share"] <= 0.05


def test_simulated_curve_equals_the_result_of_contact(tape_model, specimen):
    results = tape.predict(tape_model, specimen).profiles
    for result, simulated in zip(results, tape.contact(specimen), strict=True):
        assert (result.dic_simulated, result.travel_um) == (simulated.dic, simulated.travel_um)
        assert result.gap_percent == pytest.approx(compare_curves(result.dic, simulated.dic), abs=1e-3)
        assert result.model == tape_model.manifest.identity


def test_prediction_is_invariant_to_mirroring_and_stable_under_shifts(tape_model, tape_data):
    heights_um = tape_data.windows.leveled[::20]
    originals = predict_heights(tape_model, heights_um)
    for mirrored, original in zip(
        predict_heights(tape_model, heights_um[:, ::-1] + 500), originals, strict=True
    ):
        assert mirrored.descriptors + mirrored.dic == pytest.approx(
            original.descriptors + original.dic, abs=1e-5
        )
    for shifted, original in zip(predict_heights(tape_model, heights_um[:, 15:]), originals, strict=True):
        assert shifted.nearest_class == original.nearest_class
        # A shift moves peaks into and out of the window, which changes the simulated curve too.
        simulated_change = compare_curves(shifted.dic_simulated, original.dic_simulated)
        assert compare_curves(shifted.dic, original.dic) < simulated_change + 0.5


def test_result_is_independent_of_the_batch(tape_model, tape_data):
    heights_um = tape_data.windows.leveled[:300]
    requests = [(tape.make_profiles([row], 3), PredictConfig()) for row in heights_um[::60]]
    batched = [prediction.profiles[0] for prediction in tape.predict_many(tape_model, requests)]
    single = [tape.predict(tape_model, *request).profiles[0] for request in requests]
    from_one_specimen = predict_heights(tape_model, heights_um)[::60]
    assert batched == single == [result.model_copy(update={"name": "1"}) for result in from_one_specimen]


def test_curves_are_monotonic_and_bounded_for_out_of_distribution_profiles(tape_model):
    rng = np.random.default_rng(0)
    noise = [rng.standard_t(2, 1000) * scale for scale in (1e-4, 0.1, 2)]
    for result in predict_heights(tape_model, [np.zeros(1000), np.arange(1000) % 2, *noise]):
        assert result.dic == sorted(result.dic)
        assert 0 <= result.dic[0] <= result.dic[-1] <= 1
        assert result.tape_class == "unknown"


@pytest.mark.parametrize(("spacing_um", "max_delta_dic"), [(1.0, 1e-3), (1.3, 0.5)])
def test_finer_profile_is_resampled(tape_model, specimen, spacing_um, max_delta_dic):
    heights_um = specimen.lines[0]
    periodic_um = np.r_[heights_um, heights_um[::-1]]
    upsampled_um = resample(periodic_um, round(6000 / spacing_um))[: round(3000 / spacing_um)]
    [original] = predict_heights(tape_model, [heights_um])
    [result] = predict_heights(tape_model, [upsampled_um], spacing_um)
    assert result.tape_class == "tape-09"
    assert compare_curves(result.dic, original.dic) < max_delta_dic


def test_shorter_profile_is_padded_and_longer_profile_is_windowed(tape_model, specimen):
    heights_um = specimen.lines[0]
    long_heights_um = np.r_[heights_um, heights_um[::-1], heights_um[:500]]
    short, long = predict_heights(tape_model, [heights_um[:950], long_heights_um])
    assert (short.tape_class, short.windows, long.tape_class, long.windows) == ("tape-09", 1, "tape-09", 3)


@pytest.mark.parametrize(("point_count", "spacing_um", "value"), [(500, 3, "1,500 µm"), (1000, 6, " 6 µm")])
def test_too_short_or_too_coarse_profile_is_rejected(tape_model, specimen, point_count, spacing_um, value):
    profiles = tape.make_profiles([specimen.lines[0][:point_count]], spacing_um, source="trace.csv")
    with pytest.raises(InputError, match=value) as raised:
        tape.predict(tape_model, profiles)
    assert raised.value.source == "trace.csv"


def test_profile_beyond_the_model_gets_the_simulated_curve(tape_model, specimen):
    [result] = predict_heights(tape_model, [specimen.lines[0] + 200 * (np.arange(1000) == 500)])
    assert result.beyond_model
    assert result.dic == result.dic_simulated
    assert len(result.dic) > 1900


@pytest.mark.parametrize(
    ("settings", "verdict", "reason_codes"),
    [
        ({}, "review", ["no_limit"]),
        ({"expected_class": "TAPE-09"}, "pass", ["class_match"]),
        ({"expected_class": "tape-01"}, "fail", ["class_mismatch"]),
        ({"max_travel": "50um"}, "pass", ["travel_within_limit"]),
        ({"max_travel": "1um", "expected_class": "tape-09"}, "fail", ["travel_over_limit", "class_match"]),
    ],
)
def test_limits_determine_the_verdict(tape_model, specimen, settings, verdict, reason_codes):
    prediction = tape.predict(tape_model, specimen, PredictConfig(**settings))
    assert (prediction.specimen.verdict, prediction.specimen.reason_codes) == (verdict, reason_codes)
    for result in (prediction.specimen, *prediction.profiles):
        assert len(result.reason_codes) == len(result.reasons)


@pytest.mark.parametrize("profile_count", [1, 2])
def test_every_result_has_the_plyscope_version(tape_model, specimen, profile_count):
    prediction = tape.predict(tape_model, tape.make_profiles(specimen.lines[:profile_count], 3))
    for result in (prediction, prediction.specimen, *prediction.profiles):
        assert result.model_dump()["plyscope_version"] == __version__


def test_minority_of_profiles_over_the_travel_limit_needs_review(tape_model, specimen):
    max_travel_um = tape.predict(tape_model, specimen).specimen.travel_max_um["99"]
    config = PredictConfig(max_travel=f"{max_travel_um - 0.001}um", contact_level=99)
    prediction = tape.predict(tape_model, specimen, config)
    assert (prediction.specimen.verdict, prediction.specimen.reason_codes) == (
        "review",
        ["travel_inconclusive"],
    )
    for result in prediction.profiles:
        assert (result.verdict == "fail") == (result.travel_um["99"] == max_travel_um)


@pytest.mark.parametrize("expected_class", ["tape-09", "tape-01"])
def test_synthetic_model_on_real_tape_needs_review(tape_model, specimen, expected_class):
    config = PredictConfig(expected_class=expected_class)
    prediction = tape.predict(tape_model, replace(specimen, synthetic=False), config)
    for result in (prediction.specimen, *prediction.profiles):
        assert (result.verdict, result.reason_codes[0]) == ("review", "synthetic_model")


@pytest.mark.parametrize(
    ("update", "reason_code"),
    [
        ({"settings": {"split": "random"}}, "model_not_validated"),
        ({"scores": {"accuracy": 0.89}}, "low_model_accuracy"),
    ],
)
def test_unreliable_classifier_needs_review_only_if_a_class_is_expected(
    tape_model, specimen, update, reason_code
):
    model = replace(tape_model, manifest=tape_model.manifest.model_copy(update=update))
    result = tape.predict(model, specimen, PredictConfig(expected_class="tape-09")).specimen
    assert (result.verdict, result.reason_codes) == ("review", [reason_code, "class_match"])
    assert tape.predict(model, specimen, PredictConfig(max_travel="50um")).specimen.verdict == "pass"


def test_unknown_tape_needs_review(tape_model, specimen):
    smooth_specimen = replace(specimen, lines=[heights_um / 20 for heights_um in specimen.lines])
    result = tape.predict(tape_model, smooth_specimen, PredictConfig(max_travel="50um")).specimen
    assert (result.tape_class, result.verdict) == ("unknown", "review")
    assert "out_of_distribution" in result.reason_codes


def test_many_filled_points_need_review(tape_model, specimen):
    profiles = replace(specimen, filled_points=[80] * len(specimen))
    result = tape.predict(tape_model, profiles, PredictConfig(max_travel="50um")).specimen
    assert (result.verdict, result.reason_codes[0]) == ("review", "too_many_filled_points")
    assert "8%" in result.reasons[0]


def test_written_prediction_escapes_user_text_and_round_trips(tape_model, specimen, tmp_path):
    profiles = replace(specimen, names=["=1+1<b>", *specimen.names[1:]])
    prediction = tape.predict(tape_model, profiles, PredictConfig(operator="<i>A</i>"))
    tape.write_prediction(tmp_path, prediction, profiles)
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "=1+1&lt;b&gt;" in html
    assert "&lt;i&gt;A" in html
    rows = list(csv.DictReader((tmp_path / "profiles.csv").read_text().splitlines()))
    assert (len(rows), rows[0]["name"], rows[0]["class"]) == (len(profiles), "'=1+1<b>", "tape-09")
    assert tape.load_result(tmp_path) == tape.load_result(str(tmp_path / "result.json")) == prediction
