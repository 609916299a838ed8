import pytest
import torch

from adapos_training.validation import _novelty_limit


@pytest.mark.parametrize("odd_share", [0.0, 0.015])
def test_few_good_snapshots_pass_the_novelty_limit_even_with_a_clump_of_odd_ones(odd_share):
    generator = torch.Generator().manual_seed(0)

    def scores(count):
        odd = torch.rand(count, 3, generator=generator) < odd_share
        return torch.randn(count, 3, generator=generator) + 10 * odd

    limit = _novelty_limit(scores(2000))
    passing = (scores(50_000) > limit).float().mean(0)
    assert ((passing > 0.0005) & (passing < 0.008)).all()
