from dataclasses import replace

import numpy as np
import pytest
import torch

from adapos.errors import InputError
from adapos.scoring import score_positions
from adapos.simulator import Setup, record
from adapos_training.fit import fit
from adapos_training.placement import Placement
from adapos_training.predictor import predictor
from adapos_training.preset import Lesson
from adapos_training.snapshots import Snapshots
from benchmarks.chronochart import ChronoObjective, bargain, chronochart, nash_weights

SETUP = Setup(width_m=10, depth_m=8, taps=16)


@pytest.mark.parametrize("seed", range(5))
def test_nash_weights_solve_their_equation(seed):
    rng = np.random.default_rng(seed)
    gradients = rng.normal(size=(3, 10)) * 10 ** rng.uniform(-3, 3, (3, 1))
    gram = gradients @ gradients.T
    alpha = nash_weights(gram)
    assert (alpha > 0).all()
    np.testing.assert_allclose(gram @ alpha, 1 / alpha, rtol=1e-4)


def test_the_bargain_ignores_the_scale_of_each_loss():
    weights = torch.nn.Parameter(torch.ones(2))
    bargain([1000 * weights[0], -0.001 * weights[1]], [weights]).backward()
    torch.testing.assert_close(weights.grad, torch.tensor([1.0, -1.0]))


def test_positives_are_near_in_time_on_one_track_and_negatives_are_not():
    snapshots, rng = Snapshots.of(record(SETUP, 90, devices=3)), np.random.default_rng(0)
    lesson = Lesson(
        snapshots,
        Placement(frame="chart", learned_from=("time",)),
        chronochart(SETUP.site, 1).dropout,
        2000,
        torch.device("cpu"),
    )
    anchor, positive, negative = ChronoObjective(lesson, rng, 1.0).triplets(rng)

    def near(rows):
        same_track = snapshots.track[anchor] == snapshots.track[rows]
        return same_track & (np.abs(snapshots.time_s[anchor] - snapshots.time_s[rows]) < 0.5)

    assert near(positive).all()
    assert set(positive - anchor) == {-2, -1, 1, 2}
    assert not near(negative).any()


def test_needs_time_stamps():
    with pytest.raises(InputError, match="time_s"):
        fit(replace(record(SETUP, 60), time_s=None), chronochart(SETUP.site, 1))


def test_learns_a_chart():
    recording, preset = record(SETUP, 800), replace(chronochart(SETUP.site, 120), batch=64)
    chart = predictor(fit(recording, preset), preset)(recording, recording.mask)
    guessing_m = np.linalg.norm(recording.position_m - recording.position_m.mean(0), axis=1).mean()
    assert score_positions(chart, recording.position_m, affine=True).figures.mean < 0.6 * guessing_m
