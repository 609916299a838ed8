import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapos import InputError
from adapos.simulator import Setup
from adapos_training.dropout import FixedN, Outages, RandomN

SITE = Setup(arrays=3, elements=4).site
seeds = st.integers(0, 999)


@given(seed=seeds, count=st.integers(1, 12))
def test_fixed_n_keeps_that_many_of_the_links_that_are_present(seed, count):
    rng = np.random.default_rng(seed)
    present = rng.random((20, 12)) < 0.7
    keep = FixedN(count)(present, SITE, rng)
    assert not (keep & ~present).any()
    np.testing.assert_array_equal(keep.sum(1), np.minimum(count, present.sum(1)))


@given(seed=seeds, count=st.integers(1, 3))
def test_arrays_go_whole(seed, count):
    by_array = FixedN(count, "arrays")(np.ones((20, 12), bool), SITE, np.random.default_rng(seed)).reshape(
        20, 3, 4
    )
    assert (by_array.all(2) == by_array.any(2)).all()
    assert (by_array.all(2).sum(1) == count).all()


@pytest.mark.parametrize(
    ("rule", "counts"),
    [(RandomN(), range(1, 13)), (RandomN("arrays"), [4, 8, 12]), (Outages(), range(1, 13))],
)
def test_random_rules_reach_every_count(rule, counts):
    rng = np.random.default_rng(0)
    assert {int(rule(np.ones((1, 12), bool), SITE, rng).sum()) for _ in range(300)} == set(counts)


def test_more_than_the_site_has_is_refused():
    with pytest.raises(InputError, match="cannot keep 4 arrays: the site has 3"):
        FixedN(4, "arrays")(np.ones((1, 12), bool), SITE, np.random.default_rng(0))
