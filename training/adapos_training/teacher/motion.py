"""What is assumed of how devices move: smoothly as a rule, and at about one speed when they do.

Lengths are measured in paces. A pace is the usual distance from one node to the next.
"""

import numpy as np

from adapos.arrays import Floats
from adapos_training.teacher.pose_graph import Nodes, Quadratic, cauchy, combine

_STILL_BELOW = 0.3
_SPEED_SPREAD = 0.6  # wider than any device's, as the steps of one leg all err alike


class Motion:
    def __init__(self, nodes: Nodes, change: Floats) -> None:
        """`change` [snapshots] is how fast the channel changes; see `Fingerprints`."""
        self.first = np.flatnonzero(np.diff(nodes.track) == 0)  # [steps] the node at which each starts
        self.interval = np.diff(nodes.time)[self.first]
        self.moving = ~(change[nodes.rows[self.first]] < _STILL_BELOW)
        ends = np.stack([self.first, self.first + 1], 1)
        self.velocity = combine(ends, np.array([-1, 1]) / self.interval[:, None], len(nodes))
        onward = np.flatnonzero(np.diff(self.first) == 1)
        self.acceleration = self.velocity[onward + 1] - self.velocity[onward]

    def pace(self, places: Floats) -> float:
        return float(np.nanmean(np.linalg.norm(self.velocity @ places, axis=1)[self.moving])) + 1e-9

    def smooth(self, places: Floats, pace: float, bend: float) -> Quadratic:
        """Changes of velocity below `bend` paces a node are held firmly; larger ones are turns."""
        change = self.acceleration @ places
        weight = 1.6 * cauchy(np.linalg.norm(change, axis=1), bend * pace)
        return Quadratic.spring(self.acceleration, change, weight)

    def tension(self, places: Floats, costs: list[Quadratic]) -> Quadratic:
        """Cancels the pull of `costs` towards a smaller whole. In paces, size should not matter."""
        velocity = (self.velocity @ places) * self.moving[:, None]
        speed = np.linalg.norm(velocity, axis=1, keepdims=True) + 1e-12
        shrinking = sum(np.vdot(cost.gradient, cost.matrix @ places) for cost in costs)
        return Quadratic(
            self.velocity, -shrinking / speed.sum() * velocity / speed, np.zeros((len(speed), 2, 2))
        )

    def steady(self, places: Floats, pace: float) -> Quadratic:
        velocity = self.velocity @ places
        speed = np.linalg.norm(velocity, axis=1, keepdims=True) + 1e-9 * pace
        excess = speed - pace * self.moving[:, None]
        weight = np.full_like(speed, (_SPEED_SPREAD * pace) ** -2)
        return Quadratic.along(self.velocity, (velocity / speed)[:, None], excess, weight)
