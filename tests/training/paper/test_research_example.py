import numpy as np

from examples.own_method import compare


def test_the_example_beats_guessing_with_each_method():
    evaluations = compare(steps=200)
    truth_m = evaluations["own chart"].whole.truth_m
    guessing_m = np.linalg.norm(truth_m - truth_m.mean(0), axis=1).mean()
    assert evaluations["own chart"].by_antennas[4].mean < guessing_m / 2
    assert evaluations["nearest power"].by_antennas[6].mean < guessing_m
    assert evaluations["nearest power"].unit == "true metres"
