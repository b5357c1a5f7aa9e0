import pytest
import torch

from plyscope.ct.study.config import StudyConfig, StudyInputs
from plyscope.ct.study.data import load_study_data


@pytest.fixture(scope="session")
def study_data(tiny_ct_dataset):
    """The tiny dataset, with training sets of 6 and 12 patches."""
    return load_study_data(StudyInputs(dataset=tiny_ct_dataset), StudyConfig(set_size=[6, 12]))


@pytest.fixture(autouse=True)
def single_thread():
    """On tensors this small, synchronization costs more than additional threads save."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(thread_count)
