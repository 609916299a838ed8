from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import floyd_warshall

from adapos.errors import InputError
from adapos.simulator import Setup, record
from adapos_training.neighbours import euclidean
from adapos_training.paper import Geodesic, paper_distances
from adapos_training.snapshots import Snapshots


@pytest.fixture(scope="module")
def snapshots():
    return Snapshots.of(record(Setup(arrays=3, elements=1, taps=8, lost=0), 60))


def geodesic(snapshots, points, **settings):
    distance = euclidean(torch.as_tensor(points, dtype=torch.float64).reshape(len(snapshots), -1))
    return Geodesic(lambda _: distance, **settings)(snapshots, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(3))
def test_matches_all_pairs_shortest_paths_through_a_dense_graph(snapshots, seed):
    points = np.random.default_rng(seed).random((60, 2))
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    among_nearest = apart.argsort(1).argsort(1) <= 8
    found = geodesic(snapshots, points, neighbours=8, roots=20)
    expected = floyd_warshall(apart * among_nearest, directed=False)[found.roots]
    assert found.lengths.shape == (20, 60)
    np.testing.assert_allclose(found.lengths, expected / expected.mean(), atol=1e-5)


def test_long_stops_do_not_cut_the_graph(snapshots):
    place = np.repeat([0.0, 1.0, 3.0, 7.0], 15)
    found = geodesic(snapshots, place, neighbours=5)
    expected = np.abs(place[found.roots, None] - place)
    np.testing.assert_allclose(found.lengths, expected / expected.mean(), atol=1e-5)


def test_a_snapshot_that_lacks_links_makes_no_shortcut(snapshots):
    mask = snapshots.mask.copy()
    mask[30, 1:] = False
    apart = (torch.arange(60.0)[:, None] - torch.arange(60.0)).abs()
    apart[30, [0, 59]] = apart[[0, 59], 30] = torch.tensor([0.1, 0.2])
    recipe = Geodesic(lambda _: lambda rows: apart[rows], neighbours=3)
    found = recipe(replace(snapshots, mask=mask), np.random.default_rng(0))
    from_start = found.lengths[found.roots.tolist().index(0)]
    assert 30 not in found.roots
    assert from_start[59] / from_start[1] == pytest.approx(59)
    assert from_start[30] == 0


def test_refuses_snapshots_that_are_all_alike(snapshots):
    with pytest.raises(InputError, match="nothing to chart"):
        geodesic(snapshots, np.zeros(60))


def test_refuses_a_negative_dissimilarity(snapshots):
    with pytest.raises(InputError, match="below 0"):
        Geodesic(lambda _: lambda rows: -torch.ones(len(rows), 60))(snapshots, np.random.default_rng(0))


@pytest.mark.parametrize("elements", [1, 4])
def test_follows_true_distances_despite_devices_gaps_stops_and_lost_links(elements):
    recording = record(Setup(width_m=10, depth_m=8, elements=elements, lost=0.1), 1500, devices=3)
    recording = recording[np.r_[0:600, 750:1500, np.full(100, 1499)]]
    snapshots = Snapshots.of(recording)
    found = paper_distances(snapshots, np.random.default_rng(0))
    true_m = np.linalg.norm(snapshots.label_m[found.roots, None] - snapshots.label_m, axis=2)
    assert found.lengths.isfinite().all()
    assert np.corrcoef(found.lengths.flatten(), true_m.ravel())[0, 1] > 0.7
