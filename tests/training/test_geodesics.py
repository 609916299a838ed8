import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import minimum_spanning_tree

from adapos_training.geodesics import Edges, build_graph, geodesics_from, join_components
from adapos_training.neighbours import euclidean, nearest_neighbours


def floyd_warshall(nodes, edges):
    lengths = np.full((nodes, nodes), np.inf)
    np.fill_diagonal(lengths, 0)
    for i, j, length in zip(edges.first, edges.second, edges.length, strict=True):
        lengths[i, j] = lengths[j, i] = min(lengths[i, j], length)
    for via in range(nodes):
        lengths = np.minimum(lengths, lengths[:, via, None] + lengths[via])
    return lengths


@pytest.mark.parametrize("seed", range(8))
def test_matches_floyd_warshall_with_parallel_zero_and_missing_edges(seed):
    rng = np.random.default_rng(seed)
    nodes, count = 3 * seed + 1, seed**2
    edges = Edges(*rng.integers(nodes, size=(2, count)), rng.integers(4, size=count) / 2)
    roots = torch.from_numpy(rng.permutation(nodes))
    found = geodesics_from(build_graph(nodes, edges), roots)
    np.testing.assert_allclose(found, floyd_warshall(nodes, edges)[roots.numpy()], atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_joining_lone_points_gives_the_minimum_spanning_tree(seed):
    distance = euclidean(torch.from_numpy(np.random.default_rng(seed).normal(size=(30, 2))))
    no_edges = Edges.to_neighbours(nearest_neighbours(distance, 30, 0))
    joined = join_components(build_graph(30, no_edges), distance)
    tree = minimum_spanning_tree(distance(torch.arange(30)).numpy())
    assert joined.sum() / 2 == pytest.approx(tree.sum(), rel=1e-5)


def test_stops_that_fill_every_neighbour_slot_are_joined():
    place = torch.tensor([0.0, 1.0, 5.0]).repeat_interleave(6)
    distance = euclidean(place[:, None])
    graph = build_graph(18, Edges.to_neighbours(nearest_neighbours(distance, 18, 3)))
    root = torch.tensor([0])
    assert geodesics_from(graph, root).isinf().sum() == 12
    torch.testing.assert_close(geodesics_from(join_components(graph, distance), root)[0], place)


def test_parts_that_cannot_be_compared_stay_apart():
    graph = build_graph(4, Edges(np.array([0, 2]), np.array([1, 3]), np.ones(2)))
    joined = join_components(graph, lambda rows: torch.full((len(rows), 4), torch.inf))
    assert geodesics_from(joined, torch.tensor([0])).tolist() == [[0, 1, np.inf, np.inf]]
