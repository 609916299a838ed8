from dataclasses import replace

import numpy as np
import pytest

from adapos.simulator import Setup, record
from adapos_training.snapshots import Snapshots
from adapos_training.thinning import chances, without_stops

SMALL = Setup(arrays=3, elements=2, taps=16)
FLEET = Snapshots.of(record(SMALL.model_copy(update={"parked": 0.8, "height_spread_m": 0.2}), 6000, 6))


def moved_m(snapshots):
    return np.linalg.norm(np.diff(snapshots.label_m, axis=0), axis=1)[snapshots.steps]


def test_stops_are_cut_out_and_the_tracks_stay_whole():
    # The row numbers ride along in the y of labels that do not count, as their x is NaN.
    numbered = replace(FLEET, label_m=np.column_stack([np.full(6000, np.nan), np.arange(6000)]))
    thinned = without_stops(numbered)
    thinned = replace(thinned, label_m=FLEET.label_m[thinned.label_m[:, 1].astype(int)])

    assert np.mean(moved_m(FLEET) < 0.01) > 0.5
    assert np.mean(moved_m(thinned) < 0.01) < 0.1
    assert moved_m(thinned).sum() == pytest.approx(moved_m(FLEET).sum(), rel=0.02)
    assert moved_m(thinned).max() < 0.4
    np.testing.assert_allclose(np.diff(thinned.time_s)[thinned.steps], 0.2, atol=1e-6)


def test_a_point_that_was_surveyed_during_a_stop_is_kept():
    row = FLEET.steps[np.convolve(moved_m(FLEET), np.ones(21), "same").argmin()]
    label_m = np.where(np.arange(6000)[:, None] == row, FLEET.label_m, np.nan)
    thinned = without_stops(replace(FLEET, label_m=label_m))
    assert len(thinned) < 3000
    assert thinned.labelled.sum() == 1


def test_a_slow_device_is_not_taken_for_a_parked_one():
    slow = Snapshots.of(record(SMALL.model_copy(update={"speed_m_s": 0.1, "rate_hz": 30}), 3000))
    assert len(without_stops(slow)) > 0.9 * len(slow)


def test_a_busy_spot_gets_little_more_than_its_share():
    rng = np.random.default_rng(0)
    places = np.concatenate([rng.uniform(0, 10, (5000, 2)), rng.normal(3, 0.01, (5000, 2))])
    weight = chances(places)
    assert weight[5000:].sum() < 0.05 * weight.sum()
    assert np.median(weight[:5000]) == 1
