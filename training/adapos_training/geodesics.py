"""Shortest paths through a sparse graph of snapshots."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from torch import Tensor

from adapos.arrays import Floats, Ints
from adapos_training.neighbours import Dissimilarity, Neighbours, blocks, nearest_neighbours


@dataclass(frozen=True)
class Edges:
    """Undirected edges: `first` and `second` are int64 [edges], `length` is float [edges]."""

    first: Ints
    second: Ints
    length: Floats

    @classmethod
    def to_neighbours(cls, neighbours: Neighbours) -> "Edges":
        """An edge from every row to each of its neighbours."""
        index = neighbours.index.numpy()
        first, slot = np.nonzero(index >= 0)
        return cls(first, index[first, slot], neighbours.distance.numpy()[first, slot])


def build_graph(num_nodes: int, *edge_sets: Edges) -> csr_array:
    """The symmetric sparse matrix [nodes, nodes] of edge lengths.

    Of parallel edges the shortest counts. An edge of length zero, as between two snapshots of a
    device that stands still, remains an edge.
    """
    first = np.concatenate([end for e in edge_sets for end in (e.first, e.second)])
    second = np.concatenate([end for e in edge_sets for end in (e.second, e.first)])
    length = np.concatenate([e.length for e in edge_sets for _ in range(2)]).astype(np.float64)
    by_length = np.argsort(length)
    _, shortest = np.unique((first * num_nodes + second)[by_length], return_index=True)
    keep = by_length[shortest]
    # Sparse arithmetic drops explicit zeros, so store the smallest number that is not one.
    length = np.maximum(length[keep], np.finfo(np.float64).tiny)
    return csr_array((length, (first[keep], second[keep])), shape=(num_nodes, num_nodes))


def join_components(graph: csr_array, dissimilarity: Dissimilarity) -> csr_array:
    """Connect a graph that falls apart, by the shortest edges that do so (Boruvka's method).

    Parts between which every dissimilarity is infinite stay apart.
    """
    while True:
        bridges = _shortest_bridges(graph, dissimilarity)
        if len(bridges.length) == 0:
            return graph
        old = graph.tocoo()
        old_edges = Edges(old.row.astype(np.int64), old.col.astype(np.int64), old.data)
        graph = build_graph(graph.shape[0], old_edges, bridges)


def _shortest_bridges(graph: csr_array, dissimilarity: Dissimilarity) -> Edges:
    """The shortest edge out of each component but the largest."""
    component = torch.from_numpy(connected_components(graph, directed=False)[1])

    def to_other_components(rows: Tensor) -> Tensor:
        return dissimilarity(rows).masked_fill(component[rows, None] == component, torch.inf)

    queries = torch.nonzero(component != component.bincount().argmax())[:, 0]
    if len(queries) == 0:
        return Edges(queries.numpy(), queries.numpy(), np.empty(0))
    nearest = nearest_neighbours(to_other_components, len(component), 1, queries=queries)
    exits = Edges.to_neighbours(nearest)
    first = queries.numpy()[exits.first]
    by_length = np.argsort(exits.length, kind="stable")
    _, shortest = np.unique(component.numpy()[first[by_length]], return_index=True)
    keep = by_length[shortest]
    return Edges(first[keep], exits.second[keep], exits.length[keep])


def geodesics_from(graph: csr_array, roots: Tensor) -> Tensor:
    """Shortest-path lengths, float32 [roots, nodes]; infinite where no path exists.

    `graph` comes from `build_graph`, and `roots` is int64 [roots].
    """
    num_nodes = graph.shape[0]
    lengths = torch.empty(len(roots), num_nodes)
    for slots in blocks(torch.arange(len(roots)), num_nodes):
        # The matrix is symmetric already, which spares SciPy a transposed copy.
        paths = dijkstra(graph, directed=True, indices=roots[slots].numpy())
        lengths[slots] = torch.from_numpy(paths).float()
    return lengths
