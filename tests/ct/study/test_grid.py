from collections import Counter

from plyscope.ct.study.config import StudyConfig
from plyscope.ct.study.grid import build_grid_trials


def test_paper_preset_has_720_distinct_trials(cli):
    assert len(set(cli("ct", "study", "--preset", "paper", "--list").out.splitlines())) == 720
    trials = build_grid_trials(StudyConfig(preset="paper"))
    assert Counter(Counter(trial.group for trial in trials).values()) == {24: 18, 48: 6}
    assert len({trial.seed for trial in trials}) == 720
    assert {(trial.width, trial.epochs) for trial in trials} == {(1.0, 300)}


def test_quick_preset_covers_all_eight_architectures():
    assert len({trial.family for trial in build_grid_trials(StudyConfig())}) == 8


def test_unknown_architecture_is_rejected(cli):
    run = cli("ct", "study", "--arch", "U-Net,deeplab-xception", "--list")
    assert run.status == 2
    assert "'u-net'" in run.err


def test_flags_restrict_grid(cli):
    flags = "--arch UNet,deeplab-xception --output-stride 8 --batch-norm off --set-size 25 --set-size 25"
    trials = cli("ct", "study", "--preset", "paper", "--list", "--json", *flags.split()).json
    assert Counter((trial["architecture"], trial["batch_norm"]) for trial in trials) == {
        ("unet", False): 12,
        ("deeplab-xception-os8", False): 12,
    }
