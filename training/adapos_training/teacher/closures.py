"""Loop closures: pairs of nodes from different passes that were at or near the same place."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from adapos.arrays import Floats, Ints
from adapos_training.teacher.motion import Motion
from adapos_training.teacher.pose_graph import Nodes, Quadratic, cauchy, combine

_SAME_PASS_NODES = 8
_PASSES = 6
_CANDIDATES = 80  # enough to reach past the own pass and the nearest others
_WIDEST_GAP = 6.0
_PACES_A_GAP = 0.7  # below one, as noise adds to every gap
_WEIGHT = 0.4


class Closures:
    """For each node, the nearest approach of each of a few other passes, by their fingerprints."""

    def __init__(self, nodes: Nodes, fingerprints: Floats, motion: Motion) -> None:
        """`fingerprints` is [snapshots, width]."""
        spread = nodes.to_snapshots.T
        vectors = spread @ fingerprints / spread.sum(1)[:, None]
        for track in np.split(vectors, np.flatnonzero(np.diff(nodes.track)) + 1):
            track[:] = gaussian_filter1d(track, 0.7, axis=0, mode="nearest")
        pace = np.median(np.linalg.norm(motion.velocity @ vectors, axis=1)[motion.moving])
        self._vectors = vectors / (pace + 1e-9)
        along = np.arange(len(nodes)) + nodes.track * _SAME_PASS_NODES
        self.first, self.second, self.gap = _nearest_approaches(self._vectors, along)  # the gap is in paces
        self._difference = combine(np.stack([self.first, self.second], 1), [1, -1], len(nodes))

    def pull(self, places: Floats, pace: float, slack: float) -> Quadratic:
        """Holds each pair as far apart as its gap suggests. Pulling them together would collapse aisles."""
        apart = self._difference @ places
        length = np.linalg.norm(apart, axis=1) + 1e-9 * pace
        excess, unit = length - _PACES_A_GAP * self.gap * pace, apart / length[:, None]
        weight = _WEIGHT * cauchy(excess / slack, pace * (0.3 + 0.7 * self.gap))
        # A pair may swing round at no cost, but some stiffness that way keeps the steps from overshooting.
        across = np.clip(excess / length, 0.3, 1)[:, None, None]
        stiffness = across * np.eye(2) + (1 - across) * unit[:, :, None] * unit[:, None]
        return Quadratic(
            self._difference, (weight * excess)[:, None] * unit, weight[:, None, None] * stiffness
        )

    def kept(self, places: Floats, pace: float) -> float:
        """The share of the pairs that `places` [nodes, 2] keeps near each other."""
        length = np.linalg.norm(self._difference @ places, axis=1)
        return float(np.sum(length < pace * (2 + 1.5 * self.gap)) / max(1, len(length)))

    def folded(self, places: Floats, pace: float) -> float:
        """The share of the nodes that `places` puts on top of one with a wholly different fingerprint."""
        placed = np.isfinite(places[:, 0])
        places, vectors = places[placed], self._vectors[placed]
        distance, near = KDTree(places).query(places, min(8, len(places)))
        gap = np.linalg.norm(vectors[:, None] - vectors[near], axis=2)
        return float((gap > 1.5 * _WIDEST_GAP + 2 * distance / pace).any(1).mean())


def _nearest_approaches(vectors: Floats, along: Ints) -> tuple[Ints, Ints, Floats]:
    """Pairs of rows of `vectors` [nodes, width] that are not close `along` the tracks, and their distances.

    The second of a pair is nearer to the first than the two nodes before and after it are.
    """
    # Fingerprints lie near a surface, so a tree finds neighbours quickly despite their width.
    tree, found = KDTree(vectors), []
    for rows in np.array_split(np.arange(len(vectors)), 1 + len(vectors) // 2000):
        gap, other = map(np.asarray, tree.query(vectors[rows], _CANDIDATES, distance_upper_bound=_WIDEST_GAP))
        beside = np.abs(other[:, :, None] - other[:, None]) <= 2
        nearest = np.isfinite(gap) & ~np.tril(beside, -1).any(2)
        nearest &= np.abs(along[rows, None] - along[np.minimum(other, len(along) - 1)]) >= _SAME_PASS_NODES
        row, slot = np.nonzero(nearest & (nearest.cumsum(1) <= _PASSES))
        found.append((rows[row], other[row, slot], gap[row, slot]))
    first, second, gap = map(np.concatenate, zip(*found, strict=True))
    return first, second, gap
