from dataclasses import replace

import numpy as np
import pytest

from adapos import InputError, Locator
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos_training.default import DEFAULT
from adapos_training.placement import Placement
from adapos_training.snapshots import Snapshots
from adapos_training.succession import succeeding

SNAPSHOTS = Snapshots.of(record(Setup(), 800, 4, drive=TEST_DRIVE))
TRUTH_M = SNAPSHOTS.label_m


def continued(frame, places, /, **old_info):
    old = Locator()
    old.info = old.info.model_copy(update=old_info)
    placement = Placement(frame=frame, learned_from=("time",), places=places)
    teacher = succeeding(old, replace(DEFAULT, teacher=lambda *_: placement)).teacher
    return teacher(SNAPSHOTS, np.random.default_rng(0))


def test_a_mirrored_and_bent_chart_takes_the_old_charts_coordinates_and_id():
    chart = (TRUTH_M + 0.005 * TRUTH_M[:, ::-1] ** 2) @ [[0, 3], [2, 1]] - 40
    placement = continued("chart", chart, frame="chart", chart_id="abc")
    assert (placement.frame, placement.chart_id) == ("chart", "abc")
    assert np.linalg.norm(placement.places - TRUTH_M, axis=1).mean() < 0.08


def test_places_in_true_metres_are_left_as_they_are():
    np.testing.assert_array_equal(continued("site", TRUTH_M).places, TRUTH_M)


def test_metres_from_another_origin_are_refused():
    with pytest.raises(InputError, match=r"about 3\.0 m from"):
        continued("site", TRUTH_M + np.array([3, 0]))


def test_a_chart_that_the_old_model_does_not_recognise_is_refused():
    with pytest.raises(InputError, match="no longer knows"):
        continued("chart", np.random.default_rng(0).permutation(TRUTH_M))
