import numpy as np
import pytest

from plyscope.tape.simulation.dic_curves import compute_delta_dic, compute_travel_steps


def test_delta_dic_covers_longer_curve():
    delta_dic = compute_delta_dic(np.array([0, 1.0]), np.array([0, 0, 0.5, 1, 1]))
    assert delta_dic == pytest.approx(100 * 1.5 / 2.5)


def test_travel_is_interpolated():
    assert compute_travel_steps(np.linspace(0, 1, 11)) == pytest.approx([5, 9, 9.9])
    assert compute_travel_steps(np.ones(5)).tolist() == [0, 0, 0]
