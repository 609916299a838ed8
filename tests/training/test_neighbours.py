import numpy as np
import pytest
import torch

from adapos_training import neighbours
from adapos_training.neighbours import euclidean, nearest_neighbours


@pytest.mark.parametrize(("rows", "count"), [(1, 1), (2, 5), (17, 3), (60, 20)])
@pytest.mark.parametrize("block_values", [1, 100, 10**6])
def test_matches_sorting_the_full_matrix(monkeypatch, rows, count, block_values):
    monkeypatch.setattr(neighbours, "BLOCK_VALUES", block_values)
    points = np.random.default_rng(rows).normal(size=(rows, 4)) + 1000
    found = nearest_neighbours(euclidean(torch.from_numpy(points)), rows, count)
    for row in range(rows):
        others = sorted(
            (np.linalg.norm(points[row] - points[other]), other) for other in range(rows) if other != row
        )
        distance, index = zip(*[*others, *[(np.inf, -1)] * count][:count], strict=True)
        assert found.index[row].tolist() == list(index)
        np.testing.assert_allclose(found.distance[row], distance, rtol=1e-5)


def test_forbidden_pairs_are_never_neighbours():
    line = euclidean(torch.arange(6.0)[:, None])

    def same_parity(rows):
        return line(rows).masked_fill((rows[:, None] + torch.arange(6)) % 2 == 1, torch.inf)

    found = nearest_neighbours(same_parity, 6, 3, queries=torch.tensor([5, 0]))
    assert found.index.tolist() == [[3, 1, -1], [2, 4, -1]]


def test_never_asks_for_more_than_a_block(monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK_VALUES", 1000)
    line, asked = euclidean(torch.arange(200.0)[:, None]), []

    def watched(rows):
        asked.append(len(rows))
        return line(rows)

    nearest_neighbours(watched, 200, 3)
    assert (max(asked), sum(asked)) == (5, 200)
