from dataclasses import replace

import numpy as np

from plyscope.tape.datasets.splitting import compute_split_indices, split_dataset


def test_random_split_has_the_sizes_of_the_paper(tape_data):
    training_indices, test_indices = compute_split_indices(tape_data, "random", 0)
    assert (len(training_indices), len(test_indices)) == (911, 100)
    assert len(set(tape_data.labels[test_indices])) == 12
    assert not set(training_indices) & set(test_indices)


def test_specimen_split_holds_out_whole_specimens(tape_data):
    training_set, test_set = split_dataset(tape_data, "specimen", 0)
    assert not set(training_set.specimen_indices) & set(test_set.specimen_indices)
    assert len(set(training_set.labels)) == len(set(test_set.labels)) == 12


def test_specimen_split_of_a_single_scan_leaves_a_gap_before_the_test_block(tape_data):
    single_scan = replace(tape_data.select_subset(np.arange(80)), specimen_indices=np.zeros(80, int))
    training_indices, test_indices = compute_split_indices(single_scan, "specimen", 0)
    assert (training_indices.tolist(), test_indices.tolist()) == (list(range(56)), list(range(64, 80)))
