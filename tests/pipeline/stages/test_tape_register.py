import json
import shutil
from pathlib import Path

import pytest

from plyscope.pipeline.params import Params
from plyscope.pipeline.stages.tape_register import register_tape_model
from plyscope.pipeline.stages.tape_train import train_tape_model

pytestmark = [pytest.mark.slow, pytest.mark.integration]


@pytest.mark.usefixtures("tape_dataset")
def test_undertrained_model_does_not_replace_champion():
    for version, steps in enumerate((150, 1), 1):
        shutil.rmtree("results/tape/model", ignore_errors=True)
        params = Params(ct={"scan": "unused.tif"}, tape={"steps": steps})
        train_tape_model(params)
        register_tape_model(params)
        decision = json.loads(Path("results/tape/champion.json").read_text())
        assert (decision["candidate"], decision["champion"]) == (version, 1)
    assert decision["candidate_score"] < decision["former_score"]
    assert json.loads(Path("models/tape/manifest.json").read_text())["settings"]["steps"] == 150
