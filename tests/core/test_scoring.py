import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapos import InputError, Recording, Site
from adapos.fix import NO_FIX, OK, UNRELIABLE, Fixes
from adapos.scoring import Affine, Subsets, chart_quality, score, score_positions, usual_counts

seeded = settings(derandomize=True, deadline=None, max_examples=15)
seeds = st.integers(0, 2**32)


def made_up(arrays="aaabb-", snapshots=300, present=0.8, seed=0):
    """One antenna for each letter, which names its array; a dash stands alone."""
    rng = np.random.default_rng(seed)
    antennas = [{"id": f"n{index}", "array": name.strip("-") or None} for index, name in enumerate(arrays)]
    site = Site(carrier_hz=1e9, bandwidth_hz=1e8, taps=1, antennas=antennas)
    mask = rng.random((snapshots, len(arrays))) < present
    values = np.ones((*mask.shape, 1), np.complex64)
    return Recording(site, values, mask, position_m=rng.uniform(0, 10, (snapshots, 2)))


def off_by_missing(recording, keep):
    """Wrong by one metre for each antenna that is not kept."""
    return recording.position_m + np.outer((~keep).sum(1), [0.6, 0.8])


@seeded
@given(seeds, st.text("abc-", min_size=1, max_size=7))
def test_subsets_have_the_count_asked_for_among_the_links_present(seed, arrays):
    recording = made_up(arrays, 20, 0.6, seed)
    subsets, array_of = Subsets(recording, seed), recording.site.array_of
    smaller = np.zeros_like(recording.mask)
    for count in range(1, len(arrays) + 1):
        keep = subsets.antennas(count)
        assert (smaller <= keep).all()
        assert (keep <= recording.mask).all()
        np.testing.assert_array_equal(keep.sum(1), np.minimum(count, recording.mask.sum(1)))
        smaller = keep
    for count in range(1, array_of.max() + 2):
        for keep, present in zip(subsets.arrays(count), recording.mask, strict=True):
            assert len(set(array_of[keep])) == min(count, len(set(array_of[present])))
            np.testing.assert_array_equal(keep, present & np.isin(array_of, array_of[keep]))


def test_subsets_are_even_and_depend_on_the_seed_alone():
    recording = made_up(snapshots=3000, present=1)
    keep = Subsets(recording).antennas(2)
    np.testing.assert_allclose(keep.mean(0), 2 / 6, atol=0.03)
    np.testing.assert_allclose(Subsets(recording).arrays(1).mean(0), 1 / 3, atol=0.03)
    np.testing.assert_array_equal(Subsets(replace(recording, position_m=None)).antennas(2), keep)
    assert (Subsets(recording, 1).antennas(2) != keep).any()


def test_a_link_of_zeros_or_nan_is_not_present():
    recording = made_up(present=1)
    recording.values[:, 0], recording.values[:, 1] = 0, np.nan
    assert (Subsets(recording).antennas(4) == [False, False, True, True, True, True]).all()


def test_usual_counts():
    assert usual_counts(32) == list(range(1, 33))
    assert usual_counts(200) == [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 200]


@seeded
@given(seeds)
def test_the_affine_fit_against_the_normal_equations(seed):
    chart, truth_m = np.random.default_rng(seed).normal(size=(2, 30, 2))
    design = np.c_[chart, np.ones(30)]
    expected = design @ np.linalg.inv(design.T @ design) @ design.T @ truth_m
    np.testing.assert_allclose(Affine.fit(chart, truth_m)(chart), expected, atol=1e-9)


def test_the_fit_undoes_shear_and_mirroring_far_from_the_origin():
    truth_m = np.random.default_rng(0).uniform(0, 10, (50, 2)) + 5e6
    chart = truth_m @ [[0, 2e-3], [1e-3, 5e-4]]
    assert score_positions(chart, truth_m, affine=True).figures.p95 < 1e-6


def test_figures_by_hand():
    truth_m = np.array([[0, 0]] * 5 + [[np.nan, np.nan]])
    position = np.array([[3, 4], [0, 1], [2, 0], [0, -12], [np.nan, np.nan], [99, 99]])
    status = np.array([OK, OK, OK, UNRELIABLE, NO_FIX, UNRELIABLE])
    radius95 = np.array([6, 2, 3, 4, np.nan, 99])
    fixes = Fixes(position, np.tile(np.eye(2), (6, 1, 1)), radius95, status, *np.zeros((2, 6, 1), int))
    assert vars(score_positions(fixes, truth_m, affine=False).figures) == pytest.approx(
        {
            "snapshots": 5,
            "no_fix": 0.2,
            "unreliable": 0.2,
            "mean": 5,
            "median": 3.5,
            "rms": (174 / 4) ** 0.5,
            "p95": 10.95,
            "within_radius95": 0.75,
            "median_radius95": 3.5,
        }
    )


@pytest.mark.parametrize("matrix", [[[0, 0.01], [0.01, 0]], [[3, 1], [0, -0.5]]])
def test_an_honest_radius_stays_honest_through_the_fit(matrix):
    rng, matrix, count = np.random.default_rng(0), np.array(matrix), 4000
    truth_m = rng.uniform(0, 100, (count, 2))
    noise = rng.normal(0, 0.1, (count, 2)) @ matrix.T
    radius95 = np.full(count, np.quantile(np.linalg.norm(noise, axis=1), 0.95))
    covariance = np.tile(0.01 * matrix @ matrix.T, (count, 1, 1))
    fixes = Fixes(
        truth_m @ matrix.T + noise, covariance, radius95, np.zeros(count, int), *np.zeros((2, count, 1))
    )
    figures = score_positions(fixes, truth_m, affine=True).figures
    assert 0.94 < figures.within_radius95 < 0.985
    assert figures.median_radius95 == pytest.approx(0.245, rel=0.15)


@seeded
@given(seeds, st.integers(20, 70))
def test_chart_quality_against_plain_loops(seed, n):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(n, 2))
    chart = 3 * truth + rng.normal(size=(n, 2))
    true, charted = (np.linalg.norm(points[:, None] - points, axis=-1) for points in (truth, chart))
    k = n // 20

    def kept(near, ranked):
        total = 0
        for i in range(n):
            nearest, order = np.argsort(near[i]).tolist()[1:], np.argsort(ranked[i]).tolist()[1:]
            total += sum(order.index(j) + 1 - k for j in nearest[:k] if j not in order[:k])
        return 1 - 2 * total / (n * k * (2 * n - 3 * k - 1))

    scale = (true * charted).sum() / (charted**2).sum()
    quality = chart_quality(chart, truth)
    assert quality.trustworthiness == pytest.approx(kept(charted, true))
    assert quality.continuity == pytest.approx(kept(true, charted))
    assert quality.kruskal_stress**2 == pytest.approx(((true - scale * charted) ** 2).sum() / (true**2).sum())


def test_chart_quality_at_the_extremes():
    truth = np.random.default_rng(0).normal(size=(50_000, 2))
    assert vars(chart_quality(-2 * truth, truth)) == pytest.approx(
        {"continuity": 1, "trustworthiness": 1, "kruskal_stress": 0, "points": 1500}
    )
    collapsed = chart_quality(np.zeros((200, 2)), truth[:200])
    assert collapsed.kruskal_stress == 1
    assert collapsed.trustworthiness < 0.6
    assert chart_quality(truth[:19], truth[:19]) is None
    assert chart_quality(truth[:50], np.ones((50, 2))) is None


def test_each_figure_comes_from_its_own_subset():
    evaluation = score(off_by_missing, made_up(present=1), affine=False)
    means = {count: row.mean for count, row in evaluation.by_antennas.items()}
    assert means == pytest.approx({1: 5, 2: 4, 3: 3, 4: 2, 5: 1, 6: 0})
    assert {name: row.mean for name, row in evaluation.array_down.items()} == pytest.approx(
        {"a": 3, "b": 2, "n5": 1}
    )
    assert evaluation.by_arrays[2].mean == pytest.approx(2, abs=0.15)
    assert json.loads(json.dumps(evaluation.as_dict(), allow_nan=False))["unit"] == "true metres"


def test_one_fit_for_each_subset_hides_a_shift_and_one_fit_in_all_does_not():
    each, once = (
        score(off_by_missing, made_up(present=1), affine=True, fit_once=once, antenna_counts=[2])
        for once in (False, True)
    )
    assert each.by_antennas[2].mean == pytest.approx(0, abs=1e-9)
    assert once.by_antennas[2].mean == pytest.approx(4)
    assert "affine fit" in each.unit


def test_a_count_meets_the_same_subsets_whatever_else_is_asked():
    recording, seen = made_up(), []

    def careless(sample, keep):
        seen.append(keep.copy())
        keep[:] = False
        return sample.position_m

    score(careless, recording, affine=False, seed=3, antenna_counts=[4, 2], array_counts=(), array_down=False)
    subsets = Subsets(recording, 3)
    np.testing.assert_array_equal(seen, [recording.mask, subsets.antennas(2), subsets.antennas(4)])


def test_equal_subsets_are_run_once_and_a_sample_takes_labelled_snapshots():
    recording, sizes = made_up("---", present=1), []
    recording.position_m[::2] = np.nan

    def predict(sample, keep):
        sizes.append(len(sample))
        return sample.position_m

    evaluation = score(predict, recording, affine=False, most_snapshots=40)
    assert sizes == [40] * 6  # three counts, and three antennas down
    assert evaluation.whole.figures.snapshots == 40


def test_a_predictor_that_never_answers_has_no_error_figures():
    evaluation = score(lambda sample, keep: np.full((len(sample), 2), np.nan), made_up(), affine=True)
    assert (evaluation.by_antennas[1].mean, evaluation.by_antennas[1].no_fix) == (None, 1)
    assert evaluation.chart is None


@pytest.mark.parametrize(
    ("recording", "options", "cause"),
    [
        (replace(made_up(), position_m=None), {}, "no true positions"),
        (made_up(snapshots=4), {"affine": True}, "at least 10"),
        (made_up(), {"antenna_counts": [2, 7]}, "from 1 to the site's 6, got 7"),
        (made_up(), {"array_counts": [0]}, "arrays: expected a count"),
        (made_up(), {}, r"expected the shape \[300, 2\], got \[2\]"),
    ],
)
def test_mistakes_are_named(recording, options, cause):
    with pytest.raises(InputError, match=cause):
        score(lambda sample, keep: np.zeros(2), recording, **{"affine": False} | options)
