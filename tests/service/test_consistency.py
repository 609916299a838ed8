"""Antennas that lie, on a real server with the embedded model."""

from dataclasses import replace

import numpy as np
import pytest

from adapos import Client, Locator
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos_cli.replay import post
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
