from dataclasses import replace

import numpy as np
import pytest

from plyscope import tape
from plyscope.tape.datasets.loading import load_dataset
from plyscope.tape.synthetic.sample import write_sample
from plyscope.tape.training.novelty import calibrate_novelty_detector


@pytest.fixture(scope="session")
def tape_sample(tmp_path_factory):
    """The directory of the synthetic sample."""
    directory = tmp_path_factory.mktemp("tape") / "sample"
    write_sample(directory)
    return directory


@pytest.fixture(scope="session")
def tape_data(tape_sample):
    return load_dataset(tape_sample, tape.DatasetConfig())


@pytest.fixture(scope="session")
def two_class_dataset(tape_data):
    """Every eighth window of the sample's first two classes."""
    subset = tape_data.select_subset(np.flatnonzero(tape_data.labels < 2)[::8])
    return replace(subset, classes=subset.classes[:2])


@pytest.fixture(scope="session")
def two_class_detector(two_class_dataset):
    return calibrate_novelty_detector(two_class_dataset, 0.01, 0)
