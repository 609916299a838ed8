"""What stands in for tracks when there are no time stamps: ties between snapshots that look alike."""

import numpy as np
from scipy import sparse

from adapos.arrays import Floats
from adapos_training.geodesics import Edges, build_graph
from adapos_training.neighbours import euclidean, nearest_neighbours
from adapos_training.snapshots import Snapshots
from adapos_training.teacher.pose_graph import Nodes, Quadratic, cauchy, combine
from adapos_training.teacher.principal import principal_features

_NEIGHBOURS = 4
_FEATURES = 48
_GROUP = 20_000


class Lookalikes:
    """Every snapshot is a node of its own."""

    def __init__(self, snapshots: Snapshots) -> None:
        count = len(snapshots)
        self.nodes = Nodes.every(1, np.arange(count), np.zeros(count))
        features = principal_features(snapshots, _FEATURES)[0]
        strongest = features[..., : max(2, _FEATURES // features.shape[1])].flatten(1)
        # Each is compared only with the others of its group, or time would grow with the square.
        groups, ties = -(-count // _GROUP), []
        for group in range(groups):
            own = strongest[group::groups]
            edges = Edges.to_neighbours(nearest_neighbours(euclidean(own), len(own), _NEIGHBOURS))
            ties.append((group + groups * edges.first, group + groups * edges.second, edges.length))
        self._edges = Edges(*map(np.concatenate, zip(*ties, strict=True)))
        self._difference = combine(np.stack([self._edges.first, self._edges.second], 1), [1, -1], count)

    def graph(self) -> sparse.csr_array:
        return build_graph(len(self.nodes), self._edges)

    def pull(self, places: Floats, deviation: float) -> Quadratic:
        apart = self._difference @ places
        return Quadratic.spring(self._difference, apart, cauchy(np.linalg.norm(apart, axis=1), deviation))
