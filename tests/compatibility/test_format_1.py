"""Files that commit 6850707 stored, as written by write_format_1.py, open with all their content."""

import hashlib
import json
from pathlib import Path

import pytest
import tifffile

from plyscope import ct, tape
from plyscope.ct import networks as ct_networks
from plyscope.ct.intensity.default_domain_shift import DEFAULT_DOMAIN_SHIFT_TEST
from plyscope.tape.config import PredictConfig
from plyscope.tape.networks import get_architecture
from plyscope.tape.networks.base import NetworkShape

GOLDEN = Path(__file__).with_name("format_1")
WEIGHT_SHAPES = json.loads((GOLDEN / "weight_shapes.json").read_bytes())
# A new run has its own date and paths, and the wording of text for people may change.
RUN_SPECIFIC_KEYS = {
    "format_version",
    "date",
    "source",
    "reasons",
    "reason",
    "notes",
    "origin",
    "units",
    "specimen",
}


def read_json(path):
    return json.loads(path.read_bytes())


def assert_contains(actual, expected, ignored_keys=(), tolerance=0.0, path="$"):
    """Assert that `actual` has each value of `expected`. It may have more keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            if key not in ignored_keys or isinstance(value, dict):
                assert_contains(actual[key], value, ignored_keys, tolerance, f"{path}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_contains(*pair, ignored_keys, tolerance, f"{path}[{index}]")
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=tolerance, abs=tolerance), path
    else:
        assert actual == expected, path


def collect_keys(fields, path="$"):
    """Return the path of every key in nested dicts."""
    children = fields.items() if isinstance(fields, dict) else ()
    return {path}.union(*(collect_keys(value, f"{path}.{key}") for key, value in children))


def hash_weight_shapes(network):
    shapes = {name: list(tensor.shape) for name, tensor in network.state_dict().items()}
    return hashlib.sha256(json.dumps(shapes, sort_keys=True).encode()).hexdigest()[:16]


@pytest.mark.parametrize("package", [ct, tape])
def test_load_model_keeps_every_manifest_field(package):
    bundle = GOLDEN / "models" / package.__name__.removeprefix("plyscope.")
    fields = package.load_model(bundle).manifest.model_dump(mode="json")
    assert_contains(fields, read_json(bundle / "manifest.json"), {"format_version"})


def test_ct_bundle_keeps_its_identity_and_gets_the_default_domain_shift_test():
    manifest = ct.load_model(GOLDEN / "models/ct").manifest
    assert manifest.identity.hash == read_json(GOLDEN / "ct_result/result.json")["model"]["hash"]
    assert (manifest.format_version, manifest.domain_shift) == (2, DEFAULT_DOMAIN_SHIFT_TEST)


def test_ct_bundle_gives_the_stored_labels_and_result(tmp_path):
    config = ct.SegmentConfig(max_fraction={"void": 1}, max_void="2mm", part="golden")
    ct.segment(GOLDEN / "scan.tif", ct.load_model(GOLDEN / "models/ct", exact=True), tmp_path, config)
    expected_directory = GOLDEN / "ct_result"
    labels, expected_labels = (
        tifffile.imread(path / "labels.tif") for path in (tmp_path, expected_directory)
    )
    # The calibration and the outline may improve, which moves a few voxels at boundaries.
    is_inside, was_inside = labels != 255, expected_labels != 255
    assert (is_inside != was_inside).mean() < 0.02
    assert (labels != expected_labels)[is_inside & was_inside].mean() < 0.005
    result, expected = (read_json(path / "result.json") for path in (tmp_path, expected_directory))
    assert collect_keys(expected) <= collect_keys(result)
    assert_contains(result, {key: expected[key] for key in ("verdict", "model", "shape", "voxel_size_um")})
    for name, phase in expected["phases"].items():
        assert result["phases"][name]["fraction_percent"] == pytest.approx(
            phase["fraction_percent"], rel=0.03
        )
    header, expected_header = (
        (path / "particles.csv").read_text().splitlines()[0] for path in (tmp_path, expected_directory)
    )
    assert header == expected_header


def test_stored_labels_give_the_stored_measurements(tmp_path):
    ct.measure(GOLDEN / "ct_result/labels.tif", tmp_path)
    expected = read_json(GOLDEN / "ct_measure_result/result.json")
    assert_contains(read_json(tmp_path / "result.json"), expected, RUN_SPECIFIC_KEYS, tolerance=1e-9)


def test_tape_bundle_gives_the_stored_prediction(tmp_path):
    profiles = tape.read_profiles(GOLDEN / "profiles.csv")
    config = PredictConfig(expected_class="tape-02", max_travel="30um")
    prediction = tape.predict(tape.load_model(GOLDEN / "models/tape"), profiles, config)
    tape.write_prediction(tmp_path, prediction, profiles)
    expected = read_json(GOLDEN / "tape_result/result.json")
    assert_contains(read_json(tmp_path / "result.json"), expected, RUN_SPECIFIC_KEYS, tolerance=1e-4)
    for name in ("profiles.csv", "curves.csv"):
        header, expected_header = (
            (path / name).read_text().splitlines()[0] for path in (tmp_path, GOLDEN / "tape_result")
        )
        assert header == expected_header


@pytest.mark.parametrize("name", ["ct_result", "ct_measure_result"])
def test_load_result_migrates_a_ct_result(name):
    result = ct.load_result(GOLDEN / name)
    assert_contains(
        result.model_dump(mode="json"), read_json(GOLDEN / name / "result.json"), {"format_version"}
    )
    assert (result.format_version, result.plyscope_version) == (2, "0.1.0")
    assert result.reason_codes == ["unspecified"] * len(result.reasons)


def test_load_result_migrates_a_tape_result():
    result = tape.load_result(GOLDEN / "tape_result")
    assert_contains(result.model_dump(mode="json"), read_json(GOLDEN / "tape_result/result.json"))
    assert result.format_version == 2
    for answer in (result.specimen, *result.profiles):
        assert answer.plyscope_version == "0.1.0"
        assert answer.reason_codes == ["unspecified"] * len(answer.reasons)


@pytest.mark.parametrize(("variant", "expected_digest"), WEIGHT_SHAPES["ct"].items())
def test_ct_network_has_the_stored_weight_names_and_shapes(variant, expected_digest):
    name, batch_norm = variant.split(" batch_norm=")
    assert (
        hash_weight_shapes(ct_networks.build_network(name, 3, 0.25, batch_norm == "True")) == expected_digest
    )


@pytest.mark.parametrize(("variant", "expected_digest"), WEIGHT_SHAPES["tape"].items())
def test_tape_network_has_the_stored_weight_names_and_shapes(variant, expected_digest):
    name, shape = variant.split(" ")
    network = get_architecture(name).build_network(NetworkShape.model_validate_json(shape))
    assert hash_weight_shapes(network) == expected_digest
