from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load
from sklearn.metrics import log_loss

from plyscope.ct.study.grid import Trial
from plyscope.ct.study.trial import (
    ControlLoss,
    TrialResult,
    build_seeded_network,
    run_trial,
    train_with_paper_protocol,
)
from plyscope.ct.types import OUTSIDE_LABEL


def make_trial(**overrides):
    settings = {"architecture": "unet", "set_size": 6, "study_seed": 0, "width": 1 / 16, "optimizer": "adam"}
    return Trial(**settings | {"learning_rate": 0.01, "factor": 0.5, "epochs": 3} | overrides)


def test_plateau_reduces_rate_every_5_epochs_and_restores_best_epoch_after_30(study_data):
    network, biases = build_seeded_network(make_trial(), 3), []

    def compute_control_loss(network):
        biases.append(network.head.bias.detach().clone())
        return max(4.0 - len(biases), 1.0)

    training_set = replace(study_data.training_sets[6], train=study_data.training_sets[6].train[:1])
    history = train_with_paper_protocol(network, training_set, make_trial(epochs=300), compute_control_loss)
    assert history.learning_rate == [0.01] * 3 + [
        0.01 / 2**exponent for exponent in range(6) for _ in range(5)
    ]
    assert torch.equal(network.head.bias, biases[2])
    assert not torch.equal(biases[2], biases[-1])


def test_control_loss_is_cross_entropy_of_labeled_pixels(study_data):
    first, second, *others = study_data.training_sets[6].control
    patches = [
        replace(first, image=first.image[:20], labels=first.labels[:20]),
        replace(second, labels=np.where(np.tri(32, dtype=bool), np.uint8(OUTSIDE_LABEL), second.labels)),
        *others,
    ]
    network = build_seeded_network(make_trial(), 3).eval()
    with torch.no_grad():
        logits = [network(torch.tensor(patch.image)[None, None])[0].flatten(1).T for patch in patches]
    probabilities = torch.cat(logits).double().softmax(1).numpy()
    labels = np.concatenate([patch.labels.ravel() for patch in patches])
    expected = log_loss(labels[labels != OUTSIDE_LABEL], probabilities[labels != OUTSIDE_LABEL])
    assert ControlLoss(patches)(network) == pytest.approx(expected, rel=1e-5)


@pytest.mark.slow
def test_trial_converges_and_short_run_is_prefix_of_long_run(study_data):
    long_result, weights = run_trial(study_data, make_trial(epochs=15))
    short_result, short_weights = run_trial(study_data, make_trial(), best_loss=0.0)
    assert (long_result.status, long_result.step_count, short_weights) == ("converged", 90, None)
    assert short_result.history.control_loss == long_result.history.control_loss[:3]
    network = build_seeded_network(make_trial(), 3).eval()
    network.load_state_dict(load(weights))
    assert ControlLoss(study_data.training_sets[6].control)(network) == min(long_result.history.control_loss)


@pytest.mark.parametrize(("learning_rate", "stop_reason"), [(1e30, "diverged"), (1e-9, "last epoch")])
def test_unconverged_trial_has_serializable_result(study_data, learning_rate, stop_reason):
    result, _ = run_trial(study_data, make_trial(learning_rate=learning_rate, batch_norm=False))
    assert (result.status, result.stop_reason) == ("not converged", stop_reason)
    reloaded = TrialResult.model_validate_json(result.model_dump_json())
    np.testing.assert_equal(reloaded.history.control_loss, result.history.control_loss)
