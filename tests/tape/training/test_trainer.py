import numpy as np
import pytest

from plyscope import tape
from plyscope.tape.inference.window_outputs import compute_window_outputs
from plyscope.tape.networks import ARCHITECTURES
from plyscope.tape.training.trainer import train_model

pytestmark = pytest.mark.slow


@pytest.fixture
def train_two_classes(two_class_dataset, two_class_detector):
    return lambda **settings: train_model(two_class_dataset, tape.FitConfig(**settings), two_class_detector)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_architecture_learns_round_trips_and_is_batch_independent(
    train_two_classes, two_class_dataset, tmp_path, architecture
):
    model, history = train_two_classes(
        arch=architecture, size="small", steps=30, batch=len(two_class_dataset)
    )
    assert np.mean(history.train_loss[-10:]) < np.mean(history.train_loss[:5])
    model.save(tmp_path)
    heights_um = two_class_dataset.windows.leveled[:4]
    batched = tape.predict(model, tape.make_profiles(heights_um, 3)).profiles[2]
    [single] = tape.predict(tape.load_model(tmp_path), tape.make_profiles(heights_um[2:3], 3)).profiles
    assert len(single.descriptors) == ARCHITECTURES[architecture].rank
    assert single.descriptors + single.dic == pytest.approx(batched.descriptors + batched.dic, abs=1.1e-6)
    assert single.dic == sorted(single.dic)
    assert 0 <= single.dic[0] <= single.dic[-1] <= 1
    assert single.probabilities is None or sum(single.probabilities.values()) == pytest.approx(1, abs=1e-5)


def test_paper_size_trains_full_batch_with_step_decay(train_two_classes, two_class_dataset):
    model, history = train_two_classes(arch="rrae-extended", steps=2, batch=10**9)
    assert model.manifest.settings["batch"] == len(two_class_dataset)
    assert history.learning_rate == pytest.approx([1e-3, 1e-4])
    assert np.isfinite(compute_window_outputs(model, two_class_dataset.windows).dic).all()


def test_seed_determines_the_training(train_two_classes):
    first, repeated, other_seed = (train_two_classes(steps=5, seed=seed)[1] for seed in (1, 1, 2))
    assert first.train_loss == repeated.train_loss != other_seed.train_loss
