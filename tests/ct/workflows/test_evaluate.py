import pytest

from plyscope import ct


def test_evaluate_scores_the_three_test_regions(ct_sample, trained_ct, cli, tmp_path, open_page):
    run = cli("ct", "evaluate", ct_sample / "test", "-m", trained_ct, "-o", tmp_path / "out", "--json")
    scores = [region["void"] for region in run.json["regions"].values()]
    assert [score["true_fraction_percent"] for score in scores] == pytest.approx([1.07, 6.09, 26.4], rel=0.08)
    assert min(score["mcc"] for score in scores) > 0.85
    assert open_page(tmp_path / "out/report.html").get_by_alt_text("Errors in void").count() == 12

    evaluation = ct.Evaluation.load_file(tmp_path / "out/result.json")
    version_1_fields = {key: run.json[key] for key in ("model", "patches", "phases", "regions")}
    assert ct.Evaluation.load_fields(version_1_fields) == evaluation.model_copy(
        update={"plyscope_version": "0.1.0"}
    )
