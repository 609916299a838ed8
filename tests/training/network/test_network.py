"""The untrained network, on sites unlike the embedded model's."""

import numpy as np
import pytest
import torch

from adapos.simulator import Setup, record
from adapos.taps import delay
from adapos_training.default import DEFAULT
from adapos_training.network.alignment import Alignment
from adapos_training.network.calibrated import radius95
from adapos_training.network.features import partners_of
from adapos_training.snapshots import Snapshots
from adapos_training.survey import draw_blueprint

SETUPS = {
    "one tap": Setup(taps=1, lost=0),
    "single antennas": Setup(arrays=5, elements=1, taps=48, lost=0),
    "subcarriers, own clocks": Setup(domain="cfr", shared_clock=False, lost=0),
    "delays, long arrays": Setup(delays=True, arrays=2, elements=16, lost=0),
}


@pytest.mark.parametrize("setup", SETUPS.values(), ids=SETUPS)
def test_order_gain_phase_and_padding_change_nothing(setup):
    snapshots = Snapshots.of(record(setup, 60))
    torch.manual_seed(0)
    network = DEFAULT.network(draw_blueprint(snapshots, snapshots.label_m)).eval()
    cir, antenna = snapshots.inputs(np.arange(6))
    phase = torch.polar(torch.ones(6, setup.arrays), 7 * torch.rand(6, setup.arrays))[:, setup.site.array_of]
    changed = torch.view_as_real(torch.view_as_complex(cir) * phase[..., None] * 1e5)
    order = torch.randperm(antenna.shape[1] + 2)
    changed = torch.cat([changed, torch.full_like(cir[:, :2], torch.nan)], 1)[:, order]
    padded = torch.cat([antenna, torch.full((6, 2), -1)], 1)[:, order]

    pooled = network.encode(cir, antenna)[0]
    torch.testing.assert_close(network.encode(changed, padded)[0], pooled, atol=1e-3, rtol=0)
    assert pooled.std(0).mean() > 0.01


def test_without_a_shared_clock_each_link_may_have_its_own_gain():
    snapshots = Snapshots.of(record(SETUPS["subcarriers, own clocks"], 60))
    network = DEFAULT.network(draw_blueprint(snapshots, snapshots.label_m)).eval()
    cir, antenna = snapshots.inputs(np.arange(6))
    gain = 10 ** torch.linspace(-3, 3, cir.shape[1])[:, None, None]
    torch.testing.assert_close(
        network.encode(cir * gain, antenna)[0], network.encode(cir, antenna)[0], atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("taps", [32, 47])
def test_the_arrival_follows_a_path_between_the_taps_and_ignores_a_stronger_echo(taps):
    site = Setup(arrays=1, elements=1, taps=taps).site
    starts = np.linspace(4, 12, 33)
    pulse = np.zeros((len(starts), 1, taps), np.complex64)
    pulse[..., 0], pulse[..., 6] = 1, 1.2j
    cir = torch.view_as_real(torch.tensor(delay(pulse, starts[:, None], taps)))
    arrival = (
        Alignment(site, taps)(cir, torch.zeros(len(starts), 1, dtype=torch.int64)).arrival.flatten().numpy()
    )
    assert np.ptp(arrival - starts) < 0.1
    assert np.abs(arrival - starts).max() < 1


def test_partners_cover_each_pair_of_a_small_array_and_never_leave_it():
    array_of = np.array([0, 1, 0, 0, 1, 2, 0, 0, 0])
    pairs = {frozenset((a, b)) for a, row in enumerate(partners_of(array_of).tolist()) for b in row if b >= 0}
    assert pairs == {frozenset((a, b)) for a in range(9) for b in range(a) if array_of[a] == array_of[b]}


@pytest.mark.parametrize("minor", [0.0, 0.3, 0.7, 1.0])
def test_radius95_holds_95_percent_of_a_gaussian(minor):
    root = 3 * np.array([[0.6, -0.8], [0.8, 0.6]]) * [1, minor]
    errors = np.random.default_rng(0).normal(size=(200_000, 2)) @ root.T
    expected = np.quantile(np.linalg.norm(errors, axis=1), 0.95)
    assert float(radius95(torch.tensor(root @ root.T)[None])) == pytest.approx(expected, rel=0.01)
