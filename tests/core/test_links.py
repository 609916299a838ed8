"""The link checks, and how `Locator` packs a batch for the graph."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapos import Locator
from adapos.fix import NO_FIX
from adapos.links import PADDING, Links, Outcome
from adapos.simulator import Setup, record
from adapos.taps import TapWindow
from tests.cli.averaging_model import write_model

SETUP = Setup(lost=0)


@pytest.fixture(scope="module")
def recording():
    return record(SETUP, 200)


@pytest.fixture(scope="module")
def averaging(tmp_path_factory):
    return Locator(write_model(tmp_path_factory.mktemp("model") / "averaging.onnx", SETUP.site))


@pytest.mark.parametrize("gain", [1e-25, 1, 1e25])
def test_loud_noise_is_rejected_and_a_weak_link_is_used_at_any_gain(recording, gain):
    values = recording.values.copy()
    noise = np.random.default_rng(0).normal(size=(len(values), SETUP.taps, 2)) @ [1, 1j]
    strongest = np.abs(values).max((1, 2))[:, None]
    values[:, 0], values[:, 1] = noise * strongest, noise * strongest * 1e-3
    links = Links((values * gain).astype(np.complex64), recording.links().antenna)
    taps = TapWindow(SETUP.site).prepare(links)
    assert np.mean(taps.outcome[:, 0] == Outcome.NOISE) > 0.98
    assert np.mean(taps.outcome[:, 1:] == Outcome.USED) > 0.99
    assert not taps.cir[taps.outcome != Outcome.USED].any()


def test_checking_leaves_the_callers_values_alone(recording):
    values = recording.values[:2].copy()
    values[0, 0, 0] = np.nan
    before = values.copy()
    TapWindow(SETUP.site).prepare(Links(values, np.tile([*range(15), PADDING], (2, 1))))
    np.testing.assert_array_equal(values, before)


@given(st.integers(0, 2**32), st.sampled_from([1, 3, 40, 1500]), st.floats(0, 1))
def test_any_mix_of_link_counts_reaches_the_graph_whole(averaging, seed, count, share):
    rng = np.random.default_rng(seed)
    kept = rng.random((count, 16)) < share * rng.uniform(0, 2, (count, 1))
    values = np.zeros((count, 16, SETUP.taps), np.complex64)
    values[..., 0] = np.where(kept, rng.uniform(1, 9, kept.shape) + 1j, np.nan)
    fixes = averaging.run(Links(values, np.where(kept, np.arange(16), PADDING)))
    some = kept.any(1)
    assert ((fixes.status == NO_FIX) == ~some).all()
    np.testing.assert_allclose(fixes.position[some, 0], np.nanmean(values[some, :, 0].real, 1), 1e-5)
    assert np.isnan(fixes.position[~some]).all()
