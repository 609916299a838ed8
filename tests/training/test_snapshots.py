from dataclasses import replace

import numpy as np
import pytest
import torch

from adapos import InputError, Site
from adapos.simulator import Setup, record
from adapos.simulator.paths import Paths
from adapos.simulator.radio import sample
from adapos.site import LIGHT_M_S
from adapos_training.clock import with_checked_clock
from adapos_training.displacement import displaced
from adapos_training.snapshots import Snapshots
from adapos_training.validation import held_out

RECORDING = record(Setup(lost=0), 400, devices=2)


def test_the_order_in_the_file_does_not_matter():
    shuffled = RECORDING[np.random.default_rng(0).permutation(len(RECORDING))]
    assert Snapshots.of(shuffled).digest() == Snapshots.of(RECORDING).digest()


def test_a_track_ends_at_another_device_a_gap_or_a_missing_time():
    time_s = RECORDING.time_s + 60 * (np.arange(400) >= 300)
    time_s[0] = np.nan
    snapshots = Snapshots.of(replace(RECORDING, time_s=time_s))
    assert np.bincount(snapshots.track).tolist() == [149, 50, 1, 150, 50]
    assert np.bincount(snapshots[np.r_[0:10, 20:25]].track).tolist() == [10, 5]


def test_bad_links_are_left_out_and_too_few_good_ones_are_refused():
    values = RECORDING.values.copy()
    values[:, 3], values[:40] = np.nan, 0
    snapshots = Snapshots.of(replace(RECORDING, values=values))
    assert snapshots.mask.sum(0).tolist() == [360] * 3 + [0] + [360] * 12
    with pytest.raises(InputError, match=r"has 10 \(links rejected: 640 silent, 10 non_finite"):
        Snapshots.of(replace(RECORDING, values=values)[:50])


def test_map_coordinates_are_refused():
    with pytest.raises(InputError, match="subtract a local origin"):
        Snapshots.of(replace(RECORDING, position_m=RECORDING.position_m + 5e6))


def test_more_taps_than_the_graph_can_hold_are_refused():
    with pytest.raises(InputError, match="at most 1024, and the site has 1025"):
        Snapshots.of(record(Setup(arrays=2, elements=1, taps=1025), 2))


def test_magnitudes_are_noticed_where_the_site_file_does_not_say_so(caplog):
    assert Snapshots.of(RECORDING).site.phase
    assert not Snapshots.of(replace(RECORDING, values=np.abs(RECORDING.values) + 0j)).site.phase
    assert caplog.text.count("magnitudes alone") == 1


@pytest.mark.parametrize("count", [50, 5000, 200_000])
def test_what_is_held_out_is_a_few_long_stretches(count):
    held = held_out(count)
    assert 0.08 < held.mean() < 0.14
    assert 3 <= (np.diff(held.astype(int)) == 1).sum() <= max(3, held.sum() / 25)


@pytest.mark.parametrize("elements", [1, 4])
@pytest.mark.parametrize("shared", [True, False])
def test_the_claim_of_a_shared_clock_is_checked(shared, elements, caplog):
    recording = record(Setup(shared_clock=shared, elements=elements), 400)
    claimed = Site.model_validate(recording.site.model_dump() | {"shared_clock": True})
    assert with_checked_clock(Snapshots.of(replace(recording, site=claimed))).site.shared_clock == shared
    assert ("shared_clock" in caplog.text) != shared


def test_displacing_a_direct_path_gives_the_path_from_the_new_place():
    setup, start_m, by_m = Setup(), np.array([[2.0, 2.0, 1.0]]), np.array([[0.3, -0.2, 0.0]])

    def direct(device_m):
        delay_s = np.linalg.norm(setup.site.positions_m - device_m, axis=1)[None, :, None] / LIGHT_M_S
        paths = Paths(delay_s=delay_s + 5e-8, gain=np.exp(-2j * np.pi * setup.carrier_hz * delay_s))
        return torch.tensor(sample(setup, paths)).cfloat()

    cir = torch.view_as_real(direct(start_m))
    moved = displaced(
        cir, torch.arange(16)[None], setup.site, torch.tensor(start_m), torch.tensor(by_m[:, :2])
    )
    assert (torch.view_as_complex(moved) - direct(start_m + by_m)).abs().max() < 0.05
