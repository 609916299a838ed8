"""What must not change an answer, on the embedded model, through the same path as a request."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapos import Locator
from adapos.model_file import EMBEDDED_MODEL
from adapos.simulator import TEST_DRIVE, Setup, record
from adapos.taps import delay

DRIVE = record(Setup(lost=0), 600, drive=TEST_DRIVE)
IDS = np.array(DRIVE.site.ids)
ROUNDING_M = 2e-3

rows = st.integers(0, len(DRIVE) - 1)
subsets = st.lists(st.integers(0, len(IDS) - 1), min_size=1, unique=True)


@pytest.fixture(scope="module")
def locator():
    return Locator()


def answer(fix):
    return [fix.position.x, fix.position.y, fix.position.radius95]


def same_as(fix):
    return pytest.approx(answer(fix), abs=ROUNDING_M, rel=1e-3)


@given(row=rows, subset=subsets)
def test_the_order_of_the_links(locator, row, subset):
    shuffled, ordered = (
        locator.locate(DRIVE.values[row, s], IDS[s].tolist()) for s in (subset, sorted(subset))
    )
    assert answer(shuffled) == same_as(ordered)


@given(row=rows, subset=subsets, seed=st.integers(0, 99))
def test_the_rest_of_the_batch_and_the_values_of_missing_links(locator, row, subset, seed):
    rng = np.random.default_rng(seed)
    values = DRIVE.values[[row, *rng.integers(len(DRIVE), size=4)]] * 10 ** rng.uniform(-4, 4, (5, 1, 1))
    mask = rng.random(values.shape[:2]) < 0.7
    mask[0] = np.isin(np.arange(len(IDS)), subset)
    values[~mask] = rng.choice([np.nan, 1e30, 1.0])
    alone = locator.locate(DRIVE.values[row, subset], IDS[subset].tolist())
    assert answer(locator.locate_batch(values, mask=mask)[0]) == same_as(alone)


@given(row=rows, subset=subsets, exponent=st.floats(-6, 6))
def test_a_common_gain(locator, row, subset, exponent):
    values, ids = DRIVE.values[row, subset], IDS[subset].tolist()
    assert answer(locator.locate(values * 10**exponent, ids)) == same_as(locator.locate(values, ids))


@given(row=rows, subset=subsets, turns=st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_a_phase_for_each_array(locator, row, subset, turns):
    turned = DRIVE.values[row] * np.exp(2j * np.pi * np.array(turns))[DRIVE.site.array_of, None]
    before, after = (locator.locate(v[subset], IDS[subset].tolist()) for v in (DRIVE.values[row], turned))
    assert answer(after) == same_as(before)


@pytest.mark.parametrize("antennas", [16, 5])
@pytest.mark.parametrize("by_taps", [-1.5, 0.25, 0.5, 1.0, 3.7])
def test_a_common_delay_moves_a_fix_by_a_small_part_of_its_error(locator, antennas, by_taps):
    mask = np.random.default_rng(0).random(DRIVE.mask.shape).argsort(1) < antennas
    later = delay(DRIVE.values, np.full(mask.shape, by_taps), DRIVE.site.taps)
    before, after = (
        np.array([answer(fix)[:2] for fix in locator.locate_batch(values, mask=mask)])
        for values in (DRIVE.values, later)
    )
    error_m = np.linalg.norm(before - DRIVE.position_m, axis=1).mean()
    # A longer delay also pushes some of the noise out of the window, and brings zeros in.
    assert np.linalg.norm(after - before, axis=1).mean() < (0.15 if abs(by_taps) <= 1 else 0.25) * error_m


def test_the_embedded_model_is_small_and_knows_its_site(locator):
    fixes = locator.locate_recording(DRIVE)
    assert EMBEDDED_MODEL.stat().st_size <= 2_000_000
    assert locator.site == DRIVE.site
    assert np.linalg.norm(fixes.position - DRIVE.position_m, axis=1).mean() < 0.3


@pytest.mark.parametrize(
    "spoil",
    [
        lambda values: np.random.default_rng(0).normal(size=(*values.shape, 2)) @ [1, 1j],
        lambda values: record(Setup(seed=9, lost=0, width_m=30), len(values)).values,
        lambda values: np.roll(values, 4, axis=1),
        lambda values: values[:, ::-1],
        lambda values: values.imag + 1j * values.real,
    ],
    ids=["noise", "another site", "arrays renumbered", "antennas reversed", "I and Q swapped"],
)
def test_snapshots_unlike_the_training_data_are_unreliable(locator, spoil):
    def share(values):
        return np.mean([fix.status == "unreliable" for fix in locator.locate_batch(values)])

    assert share(spoil(DRIVE.values)) > 0.95
    assert share(DRIVE.values) < 0.02
