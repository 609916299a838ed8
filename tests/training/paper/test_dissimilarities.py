"""ADP, CIRA and their fusion with time, each against a slow, plain reference."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch

from adapos.errors import InputError
from adapos.simulator import Setup, record
from adapos_training.paper import Adp, Cira
from adapos_training.paper.dissimilarities import fused_with_time, growth_per_second, strongest_taps
from adapos_training.snapshots import Snapshots

ROWS = 24


def snapshots_of(seed=0, missing=0.0, **setup):
    """Two devices, and a gap in the first one's track."""
    recording = record(Setup(seed=seed, arrays=3, taps=8, lost=0, **setup), 60, devices=2)
    snapshots = Snapshots.of(recording)[np.r_[0:8, 20:28, 30:38]]
    mask = np.random.default_rng(seed).random(snapshots.mask.shape) >= missing
    return replace(snapshots, mask=mask, cir=snapshots.cir * mask[..., None])


def matrix(dissimilarity):
    return dissimilarity(torch.arange(ROWS)).numpy()


def plain_adp(cir, arrays):
    """The published formula, over the arrays that both snapshots have, scaled up to all of them."""
    result = np.full((ROWS, ROWS), np.inf)
    for i, j in product(range(ROWS), repeat=2):
        terms = [
            sum(
                1 - abs(np.vdot(h, g)) ** 2 / (np.vdot(h, h) * np.vdot(g, g)).real
                for h, g in zip(cir[i, array].T, cir[j, array].T, strict=True)
            )
            for array in arrays
            if cir[i, array].any() and cir[j, array].any()
        ]
        if terms:
            result[i, j] = np.mean(terms) * len(arrays)
    return result


@pytest.mark.parametrize("seed", range(3))
def test_adp_matches_the_published_formula_when_arrays_are_missing(seed):
    snapshots = snapshots_of(seed, elements=3)
    mask = (np.random.default_rng(seed).random((ROWS, 3)) > 0.2 * seed).repeat(3, 1)
    snapshots = replace(snapshots, mask=mask, cir=snapshots.cir * mask[..., None])
    expected = plain_adp(strongest_taps(snapshots, 0.9).numpy(), np.arange(9).reshape(3, 3))
    np.testing.assert_allclose(matrix(Adp(smoothing=0)(snapshots)), expected, atol=1e-4)


def test_adp_leaves_out_an_antenna_that_is_never_heard():
    snapshots = snapshots_of(elements=3)
    mask = snapshots.mask & (np.arange(9) % 3 != 1)
    snapshots = replace(snapshots, mask=mask, cir=snapshots.cir * mask[..., None])
    expected = plain_adp(strongest_taps(snapshots, 0.9).numpy(), [[0, 2], [3, 5], [6, 8]])
    np.testing.assert_allclose(matrix(Adp(smoothing=0)(snapshots)), expected, atol=1e-4)


def test_adp_does_not_count_a_missing_antenna_as_a_difference():
    snapshots = snapshots_of(missing=0.2, elements=4)
    plane_wave = np.exp(1j * np.arange(12))[:, None] * snapshots.cir[0, snapshots.mask[0].argmax()]
    snapshots = replace(snapshots, cir=(plane_wave * snapshots.mask[..., None]).astype(np.complex64))
    assert matrix(Adp(smoothing=0)(snapshots)).max() < 1e-3


def test_adp_needs_an_array():
    with pytest.raises(InputError, match="at least two antennas"):
        Adp()(snapshots_of(elements=1))


@pytest.mark.parametrize(("missing", "smoothing"), [(0, 0), (0.4, 0), (0, 2), (0.6, 1)])
def test_cira_matches_a_plain_loop(missing, smoothing):
    snapshots = snapshots_of(missing=missing, elements=1)
    size = np.abs(strongest_taps(snapshots, 0.95).numpy())
    amplitude = {}
    for i, antenna in product(range(ROWS), range(3)):
        near = [
            size[j, antenna] / np.linalg.norm(size[j, antenna])
            for j in range(ROWS)
            if abs(i - j) <= smoothing and i // 8 == j // 8 and snapshots.mask[j, antenna]
        ]
        if near:
            amplitude[i, antenna] = np.mean(near, 0)
    expected = np.full((ROWS, ROWS), np.inf)
    for i, j in product(range(ROWS), repeat=2):
        if common := [a for a in range(3) if (i, a) in amplitude and (j, a) in amplitude]:
            expected[i, j] = 3 * np.mean([np.abs(amplitude[i, a] - amplitude[j, a]).sum() for a in common])
    np.testing.assert_allclose(matrix(Cira(smoothing=smoothing)(snapshots)), expected, atol=1e-4)


@pytest.mark.parametrize("dissimilarity", [Adp(), Cira()])
def test_gain_phase_and_the_device_clock_change_nothing(dissimilarity):
    snapshots, rng = snapshots_of(elements=2), np.random.default_rng(1)
    gain = 10 ** rng.uniform(-6, 6, (ROWS, 1)) * np.exp(2j * np.pi * rng.random((ROWS, 3))).repeat(2, 1)
    moved = np.stack([np.roll(cir, rng.integers(8), 1) for cir in snapshots.cir * gain[..., None]])
    changed = replace(snapshots, cir=moved.astype(np.complex64))
    np.testing.assert_allclose(matrix(dissimilarity(changed)), matrix(dissimilarity(snapshots)), atol=1e-3)


def test_time_shortens_pairs_only_within_one_track():
    snapshots = snapshots_of(elements=2)
    adp = Adp(smoothing=0)(snapshots)
    gamma, expected = growth_per_second(adp, snapshots), matrix(adp)
    for i, j in product(range(ROWS), repeat=2):
        if i // 8 == j // 8:
            expected[i, j] = min(expected[i, j], gamma * abs(snapshots.time_s[i] - snapshots.time_s[j]))
    assert (expected < matrix(adp) - 0.01).any()
    np.testing.assert_allclose(matrix(fused_with_time(adp, snapshots)), expected, atol=1e-4)


def test_gamma_is_the_speed_of_a_device_that_mostly_stands_still():
    snapshots = Snapshots.of(record(Setup(arrays=1, taps=8, lost=0), 300))
    travelled = torch.from_numpy(1.5 * np.minimum(snapshots.time_s, 24.0))
    gamma = growth_per_second(lambda rows: (travelled[rows, None] - travelled).abs(), snapshots)
    assert gamma == pytest.approx(1.5)


def test_without_time_stamps_nothing_is_fused():
    snapshots = Snapshots.of(replace(record(Setup(arrays=1, taps=8), 60), time_s=None))
    adp = Adp()(snapshots)
    assert fused_with_time(adp, snapshots) is adp
