"""The HTTP results equal those of the commands and of the Python functions."""

import json

import pytest
import tifffile

import plyscope
from plyscope import ct, tape
from plyscope.core.ml.bundle import read_manifest

PREDICT_ROUTE = "/v1/tape/predict"


def get_measurements(result):
    return result["shape"], result["phases"], result["porosity"]


@pytest.fixture(scope="module")
def reference_result(samples, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("reference") / "result"
    ct.segment(samples.scan_path, samples.models_directory / "ct", output_directory)
    return json.loads((output_directory / "result.json").read_text())


def test_scan_job_matches_ct_segment(server, samples, cli, tmp_path, monkeypatch):
    model_directory = samples.models_directory / "ct"
    job_url = server.submit_scan(
        samples.scan_path, part="wing", batch="B1", max_porosity="1,5", max_fraction=["void=1"]
    )
    monkeypatch.chdir(samples.scan_path.parent)
    flags = ["--part", "wing", "--batch", "B1", "--max-porosity", "1.5", "--max-fraction", "void=1"]
    assert cli("ct", "segment", "coupon.tif", "-m", model_directory, "-o", tmp_path, *flags).status == 0
    expected = json.loads((tmp_path / "result.json").read_text())

    job = server.wait_for_job(job_url)
    assert (job["status"], job["progress"]) == ("done", 1)
    assert (job["format_version"], job["plyscope_version"]) == (2, plyscope.__version__)
    for key in ("verdict", "reasons", "reason_codes", "unfamiliar"):
        assert job[key] == expected[key]
    assert any(code.startswith("porosity_") for code in job["reason_codes"])
    assert job["porosity"]["percent"] == expected["porosity"]["percent"] > 5
    assert job["model"]["hash"] == read_manifest(model_directory)["hash"]
    assert job["files"] == sorted(file.name for file in tmp_path.iterdir())
    assert server.get(f"{job_url}/result.json").json() | {"date": ""} == expected | {"date": ""}
    for filename in ("labels.tif", "particles.csv"):
        assert server.get(f"{job_url}/{filename}").content == (tmp_path / filename).read_bytes()
    report = server.get(f"{job_url}/report.html")
    assert "wing" in report.text and str(server.directory) not in report.text
    assert "sandbox" in report.headers["content-security-policy"]
    partial_response = server.get(f"{job_url}/labels.tif", headers={"Range": "bytes=10-19"})
    assert partial_response.content == (tmp_path / "labels.tif").read_bytes()[10:20]
    server.wait_until(lambda: not (server.jobs_directory / job["id"] / "input").exists())


@pytest.mark.parametrize("scan_format", ["slices", "zip", "header", "raw"])
def test_measurements_are_independent_of_upload_format(
    server, samples, reference_result, create_zip, encode_array, scan_format
):
    volume, fields = samples.volume, {"voxel_size": f"{reference_result['voxel_size_um'][0]}um"}
    slices = [(f"s{z + 8}.tif", encode_array(tifffile.imwrite, image)) for z, image in enumerate(volume)]
    ignored_members = {"notes.txt": "scanned on Monday", "__MACOSX/scan/._s8.tif": "not a slice"}
    archive = create_zip(ignored_members | {f"scan/{name}": content for name, content in slices})
    header = "size = 128 128 6\ndatatype = unsigned integer\nbitsperelement = 8\nName = X:\\scans\\a.vol\n"
    files = {
        "slices": slices[::-1],
        "zip": [("scan.ZIP", archive)],
        "header": [("a.vol", volume.tobytes()), ("a.vgi", header.encode())],
        "raw": [("a.raw", volume.tobytes())],
    }[scan_format]
    if scan_format == "raw":
        fields |= {"shape": "6x128x128", "dtype": "uint8"}
    assert get_measurements(server.inspect_scan(*files, **fields)) == get_measurements(reference_result)


def test_profile_file_matches_tape_predict(server, samples, cli):
    model_directory = samples.models_directory / "tape"
    prediction = server.post_form(PREDICT_ROUTE, samples.profile_path, expected_class="tape-02").json()
    flags = ["-m", model_directory, "--expected-class", "tape-02", "--json"]
    assert prediction["profiles"] == cli("tape", "predict", samples.profile_path, *flags).json
    assert prediction["source"] == samples.profile_path.name
    assert prediction["model"] == {key: read_manifest(model_directory)[key] for key in prediction["model"]}


@pytest.mark.parametrize("profile_count", [1, 200])
def test_json_heights_match_python_prediction(server, samples, profile_count):
    heights_um = [list(profile) for profile in (samples.heights_um * 20)[:profile_count]]
    heights_um[0][5] = None
    response = server.post(PREDICT_ROUTE, json={"heights_um": heights_um, "spacing_um": 3})
    model = tape.load_model(samples.models_directory / "tape")
    assert response.text == tape.predict(model, tape.make_profiles(heights_um, 3)).model_dump_json()


def test_real_instrument_file_is_decoded(server, real_data):
    response = server.post_form(PREDICT_ROUTE, real_data / "tape/profiles/opdx-3.opdx")
    server.assert_rejected(response, 400, "profile '1'", "49.9")  # its length in µm, which is too short
    assert response.json()["error"].startswith("opdx-3.opdx: ")


def test_real_profile_and_slice_match_commands(server, samples, real_data, cli, tmp_path):
    profile_path = real_data / "tape/profiles/npl_edm.csv"
    expected_profiles = cli(
        "tape", "predict", profile_path, "-m", samples.models_directory / "tape", "--json"
    ).json
    assert server.post_form(PREDICT_ROUTE, profile_path).json()["profiles"] == expected_profiles

    scan_path = real_data / "ct/scans/sandstone_uncropped.tif"
    assert cli("ct", "segment", scan_path, "-m", samples.models_directory / "ct", "-o", tmp_path).status == 0
    expected_result = json.loads((tmp_path / "result.json").read_text())
    assert get_measurements(server.inspect_scan(scan_path)) == get_measurements(expected_result)


def test_request_settings_override_service_defaults(authenticated_server, samples):
    server = authenticated_server
    assert server.inspect_scan(samples.scan_path)["porosity"]["limit_percent"] == 60
    job_url = server.submit_scan(samples.scan_path, max_porosity="3", part="")
    assert server.wait_for_job(job_url)["porosity"]["limit_percent"] == 3
    body = {"heights_um": samples.heights_um[:1], "spacing_um": 3}
    assert server.post(PREDICT_ROUTE, json=body).json()["settings"]["max_travel"] == "500um"
    response = server.post_form(f"{PREDICT_ROUTE}?max_travel=2um", samples.profile_path)
    assert response.json()["settings"]["max_travel"] == "2um"
