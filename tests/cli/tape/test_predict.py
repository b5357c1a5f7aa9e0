import pytest

import plyscope


@pytest.mark.slow
def test_predict_with_model_from_train_command(cli, tmp_path, write_sine_profiles):
    for wavelength_um in (20, 60):
        for specimen in range(4):
            write_sine_profiles(
                f"data/w{wavelength_um}/{specimen}.csv", wavelength_um, wavelength_um + specimen
            )
    train = ["tape", "train", tmp_path / "data", "-o", tmp_path / "model"]
    manifest = cli(*train, "--steps", 200, "--json").json
    assert (manifest["scores"]["accuracy"], manifest["synthetic"]) == (1, False)
    assert cli(*train).status == 2  # the output directory exists

    predict = ["tape", "predict", write_sine_profiles("new.csv", 60, 99), "-m", tmp_path / "model"]
    profile = cli(*predict, "--json").json[0]
    assert (profile["class"], len(profile["descriptors"]), len(profile["dic"])) == ("w60", 5, 352)

    specimen = cli(*predict, "--json", "--specimen").json
    assert specimen["class_counts"] == {"w60": 4}
    assert specimen["model"]["hash"] == manifest["hash"]
    assert specimen["plyscope_version"] == plyscope.__version__
    assert len(specimen["reason_codes"]) == len(specimen["reasons"])
    assert "no_limit" in specimen["reason_codes"]

    passed = cli(*predict, "--expected-class", "w60", "--check", "-o", tmp_path / "out")
    assert passed.status == 0 and "Verdict: pass" in passed.out
    assert [line.split()[0] for line in passed.out.splitlines()[1:6]] == ["z0", "z1", "z2", "z3", "specimen"]
    assert (tmp_path / "out/report.html").is_file()
    assert cli(*predict, "--expected-class", "w20", "--check").status == 1
    assert cli(*predict, "--expected-class", "w20").status == 0

    rejected = cli(*predict, "--expected-class", "w99", "-o", tmp_path / "unwritten")
    assert rejected.status == 2 and "w20, w60" in rejected.err
    assert not (tmp_path / "unwritten").exists()
