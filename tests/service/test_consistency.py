"""Antennas that lie, on a real server with the embedded model."""

import weakref
from dataclasses import replace

import numpy as np
import pytest

from adapos import Client, Locator
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos_cli.replay import post
from adapos_service.pipeline import Pipeline
from adapos_service.settings import Settings
from adapos_service.work import Work
from tests.service.serving import metric, serving

DRIVE = replace(record(Setup(lost=0), 400, drive=TEST_DRIVE), time_s=None)


def swapped(first, second):
    order = np.arange(16)
    order[[first, second]] = second, first
    return replace(DRIVE, values=DRIVE.values[:, order])


def late(antennas):
    values = DRIVE.values.copy()
    values[:, antennas] = np.roll(values[:, antennas], 3, 2)  # 30 ns
    return replace(DRIVE, values=values)


def drive(http, recording):
    with Client(str(http.base_url)) as client:
        return [fix for at in range(0, len(recording), 20) for fix in post(client, recording[at : at + 20])]


@pytest.mark.parametrize(
    ("faulty", "liars"), [(swapped(1, 9), [1, 9]), (late([4, 5, 6, 7]), [4, 5, 6, 7])], ids=["swap", "delay"]
)
def test_liars_are_named_left_out_and_taken_back(faulty, liars):
    with serving() as http:
        assert not any(fix.antennas.rejected for fix in drive(http, DRIVE))

        fixes = drive(http, faulty)[250:]
        assert all(fix.antennas.rejected == {f"a{liar}": "inconsistent" for liar in liars} for fix in fixes)
        assert metric(http, "adapos_antenna_inconsistent") == len(liars)
        outage = Locator().locate_recording(DRIVE[250:], ~np.isin(np.arange(16), liars))
        np.testing.assert_allclose([(f.position.x, f.position.y) for f in fixes], outage.position, atol=2e-3)

        assert not drive(http, DRIVE)[-1].antennas.rejected
        assert metric(http, "adapos_antenna_inconsistent") == 0


def test_no_antenna_is_blamed_when_all_are_wrong():
    with serving() as http:
        fixes = drive(http, replace(DRIVE, values=np.roll(DRIVE.values, 5, 1)))
    assert not any(fix.antennas.rejected for fix in fixes)
    assert np.mean([fix.status == "unreliable" for fix in fixes]) > 0.95


def test_one_parked_device_is_no_proof_however_long_it_stands():
    with serving() as http:
        fixes = drive(http, swapped(1, 9)[np.zeros(400, int)])
    assert not any(fix.antennas.rejected for fix in fixes)


@pytest.fixture(scope="module")
def locator():
    return Locator()


@pytest.fixture
def pipeline(locator):
    return Pipeline(locator.site, locator, Settings())


def left_out(pipeline, recording):
    """The inconsistent antennas after this recording."""
    for at in range(0, len(recording), 20):
        links = recording[at : at + 20].links()
        pipeline.process([Work(links, [None] * len(links), [None] * len(links), describe=False)])
    return np.flatnonzero(pipeline.exclusions.inconsistent).tolist()


def test_a_moving_device_is_seen_although_it_takes_turns_with_parked_ones(pipeline):
    rows = np.zeros((400, 4), int)
    rows[:, 1] = np.arange(400)
    assert left_out(pipeline, swapped(1, 9)[rows.ravel()]) == [1, 9]


def test_a_liar_is_not_cleared_by_its_silence(pipeline):
    assert left_out(pipeline, swapped(1, 9)) == [1, 9]
    assert left_out(pipeline, replace(DRIVE, mask=DRIVE.mask & (np.arange(16) != 1))) == [1]


def test_snapshots_with_and_without_delays_are_judged_together(pipeline):
    faulty = swapped(1, 9)
    with_delays = replace(faulty, delay_s=np.zeros(faulty.mask.shape))
    for at in range(0, 400, 10):
        found = left_out(pipeline, (with_delays if at % 20 else faulty)[at : at + 10])
    assert found == [1, 9]


def test_a_swap_takes_no_liar_back_and_an_operator_is_believed(pipeline, locator):
    assert left_out(pipeline, swapped(1, 9)) == [1, 9]
    pipeline.swap(locator)
    assert left_out(pipeline, swapped(1, 9)[:20]) == [1, 9]
    pipeline.enable(1)
    pipeline.enable(9)
    assert left_out(pipeline, DRIVE[np.zeros(400, int)]) == []


def test_no_request_is_kept_alive(pipeline):
    recording = replace(DRIVE[:100], values=DRIVE.values[:100].copy())
    values = weakref.ref(recording.values)
    left_out(pipeline, recording)
    del recording
    assert values() is None
