def test_paper_preset_lists_published_schedule(cli):
    trials = cli("tape", "study", "--preset", "paper", "--list", "--json").json
    rrae_trials = [trial for trial in trials if trial["arch"] == "rrae"]
    assert (len(trials), len(rrae_trials)) == (32, 16)
    assert {(trial["size"], trial["steps"]) for trial in rrae_trials} == {("paper", 30_000)}
