"""All that time stamps tell: motion and loop closures, and the chart that follows from them alone."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from adapos.arrays import Floats
from adapos_training.geodesics import Edges, build_graph, geodesics_from
from adapos_training.placement import radius_of
from adapos_training.snapshots import FEWEST_SNAPSHOTS, Snapshots
from adapos_training.teacher.closures import Closures
from adapos_training.teacher.fingerprints import learn_fingerprints
from adapos_training.teacher.motion import Motion
from adapos_training.teacher.pose_graph import Nodes, Quadratic, descend

_NODES_A_CROSSING = 20
_ROOTS = 120
_STRAIGHT = 0.01  # straight legs are what keeps a chart with no anchors from bending

MOST_FOLDED = 0.1
FAIR_REVISITS = 0.9  # with more, the chart is a fair witness of the floor's shape
ANNEALING = (8.0,) * 3 + (4.0,) * 3 + (2.0,) * 4 + (1.0,) * 10
"""The slack of each step. Loose terms find the broad shape first, where tight ones would stick."""

Anchors = Callable[[Floats, float], list[Quadratic]]
"""Gives the costs that tie places [nodes, 2] to a frame, at some slack."""


@dataclass(frozen=True)
class Tracks:
    nodes: Nodes
    motion: Motion
    closures: Closures

    @classmethod
    def of(cls, snapshots: Snapshots, rng: np.random.Generator) -> Self | None:
        """None unless snapshots that follow each other in time are alike, and move on."""
        if len(snapshots.steps) < max(FEWEST_SNAPSHOTS, len(snapshots) / 4):
            return None
        if not (fingerprints := learn_fingerprints(snapshots, rng)):
            return None
        stride = max(1, round(fingerprints.crossing / _NODES_A_CROSSING))
        nodes = Nodes.every(stride, snapshots.track, snapshots.time_s)
        motion = Motion(nodes, fingerprints.change)
        return cls(nodes, motion, Closures(nodes, fingerprints.vectors, motion))

    @property
    def revisited(self) -> float:
        """The share of the nodes that another pass comes near."""
        return len(np.unique(self.closures.first)) / len(self.nodes)

    def graph(self) -> sparse.csr_array:
        """[nodes, nodes] the steps along the tracks and the closures, with their lengths in paces."""
        motion, closures = self.motion, self.closures
        steps = Edges(motion.first, motion.first + 1, motion.interval * np.where(motion.moving, 1.0, 0.1))
        return build_graph(len(self.nodes), steps, Edges(closures.first, closures.second, closures.gap + 1))

    def chart(self, rng: np.random.Generator) -> Floats:
        """[nodes, 2] in paces. NaN off the largest part that the tracks and closures join."""
        graph = self.graph()
        part = connected_components(graph)[1]
        joined = np.flatnonzero(part == np.bincount(part).argmax())
        # Landmark scaling (de Silva and Tenenbaum) of the shortest paths gives the start.
        roots = rng.permutation(len(joined))[:_ROOTS]
        squared = geodesics_from(graph, torch.from_numpy(joined[roots])).double().numpy()[:, joined] ** 2
        centred = squared - squared[:, roots].mean(1, keepdims=True)
        centred = -0.5 * (centred - centred.mean(0))
        values, vectors = np.linalg.eigh(centred[:, roots])
        places: Floats = rng.normal(size=(len(self.nodes), 2))
        places[joined] = centred.T @ vectors[:, -2:] / np.sqrt(np.maximum(values[-2:], 1e-9))
        places = self.relax(places, ANNEALING)
        chart = np.full_like(places, np.nan)
        chart[joined] = (places[joined] - places[joined].mean(0)) / self.motion.pace(places)
        return chart

    def relax(
        self, places: Floats, slacks: Iterable[float], anchors: Anchors | None = None, least_bend: float = 0.0
    ) -> Floats:
        """One step for each slack, with the robust weights worked out afresh."""
        motion = self.motion
        for slack in slacks:
            pace = motion.pace(places)
            costs = [
                motion.smooth(places, pace, max(least_bend, _STRAIGHT * slack)),
                motion.steady(places, pace),
                self.closures.pull(places, pace, slack),
            ]
            costs += [motion.tension(places, costs), *(anchors(places, slack) if anchors else [])]
            places = descend(places, costs, 1e-4 / pace**2)
        return places

    def even_out(self, places: Floats) -> Floats:
        """Take the jumps out of `places` that were found for each node alone."""
        pace = radius_of(places) / _NODES_A_CROSSING + 1e-9
        costs = [self.motion.smooth(places, pace, bend=1.0), self.closures.pull(places, pace, slack=10)]
        return descend(places, costs, 0.05 / pace**2)

    def checks(self, places: Floats) -> dict[str, float]:
        pace = self.motion.pace(places)
        return {
            "revisited": self.revisited,
            "closures_kept": self.closures.kept(places, pace),
            "folded": self.closures.folded(places, pace),
        }
