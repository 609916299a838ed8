"""The Siamese loss's targets: geodesic pseudo-distances from sampled roots to every snapshot."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from adapos.arrays import Ints
from adapos.errors import InputError
from adapos_training.geodesics import Edges, build_graph, geodesics_from, join_components
from adapos_training.neighbours import Dissimilarity, nearest_neighbours
from adapos_training.paper.dissimilarities import Adp, Cira, arrays_heard, fused_with_time
from adapos_training.snapshots import Snapshots

_MOST_LENGTHS = 100_000_000  # 400 MB


@dataclass(frozen=True)
class Distances:
    roots: Ints  # [roots] rows of the snapshots
    lengths: Tensor  # [roots, snapshots] float32 with a mean of 1; infinite where no path exists


@dataclass(frozen=True)
class Geodesic:
    """Shortest paths through the graph that links each snapshot to its nearest few.

    A snapshot with fewer links than the median one resembles far-off places, and paths through it would cut
    across the site. So it stays out of the graph, and takes the distances of its nearest snapshot in it.
    """

    dissimilarity: Callable[[Snapshots], Dissimilarity]
    fuse_time: bool = False
    neighbours: int = 20
    roots: int = 2000

    def __call__(self, snapshots: Snapshots, rng: np.random.Generator) -> Distances:
        if min(self.neighbours, self.roots) < 1:
            raise InputError(
                f"neighbours and roots: expected at least 1, got {self.neighbours}, {self.roots}"
            )
        dissimilarity = self.dissimilarity(snapshots)
        if self.fuse_time:
            dissimilarity = fused_with_time(dissimilarity, snapshots)
        links = torch.from_numpy(snapshots.mask.sum(1))
        in_graph = links >= links.median()
        nodes = torch.nonzero(in_graph)[:, 0]

        def between_nodes(rows: Tensor) -> Tensor:
            return dissimilarity(nodes[rows])[:, nodes]

        edges = Edges.to_neighbours(nearest_neighbours(between_nodes, len(nodes), self.neighbours))
        if (edges.length < 0).any():
            raise InputError(f"dissimilarity: expected no value below 0, got {edges.length.min():g}")
        graph = join_components(build_graph(len(nodes), edges), between_nodes)
        roots = rng.permutation(len(nodes))[: min(self.roots, _MOST_LENGTHS // len(snapshots))]
        lengths = geodesics_from(graph, torch.from_numpy(roots))

        # One root at a time, as a mask over all lengths would take several times their memory.
        mean = float(np.mean([row[row.isfinite()].mean() for row in lengths]))
        if mean == 0:
            raise InputError(
                "the snapshots are all alike, so there is nothing to chart. Did the device move?"
            )
        node_of = _nearest_nodes(dissimilarity, in_graph)
        lengths = lengths[:, node_of].div_(mean).masked_fill_(node_of < 0, torch.inf)
        return Distances(nodes.numpy()[roots], lengths)


def paper_distances(snapshots: Snapshots, rng: np.random.Generator) -> Distances:
    """The paper's choice: ADP fused with time where there are arrays, and CIRA for single antennas."""
    geodesic = Geodesic(Adp(), fuse_time=True) if arrays_heard(snapshots) else Geodesic(Cira())
    return geodesic(snapshots, rng)


def _nearest_nodes(dissimilarity: Dissimilarity, in_graph: Tensor) -> Tensor:
    """[snapshots] each one's own node, or its nearest, or -1 if it can be compared with none."""
    outside = torch.nonzero(~in_graph)[:, 0]
    nearest = nearest_neighbours(
        lambda rows: dissimilarity(rows).masked_fill(~in_graph, torch.inf), len(in_graph), 1, queries=outside
    ).index[:, 0]
    node_of = in_graph.cumsum(0) - 1
    node_of[outside] = node_of[nearest].where(nearest >= 0, -1)
    return node_of
