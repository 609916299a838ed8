"""What stands on the floor: four walls, one obstacle and some scatterers."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from adapos.arrays import Complexes, Floats

_SCATTERERS = 12


class Box(NamedTuple):
    """A rectangle on the floor plan, in metres. It reaches from floor to ceiling."""

    left: float
    bottom: float
    right: float
    top: float

    def grown(self, by_m: float) -> "Box":
        return Box(self.left - by_m, self.bottom - by_m, self.right + by_m, self.top + by_m)

    def chord_m(self, start_m: Floats, end_m: Floats) -> Floats:
        """[...] how much of each straight line lies inside, seen from above. The ends are [..., 2 or 3]."""
        start, step = start_m[..., :2], (end_m - start_m)[..., :2]
        step = np.where(step == 0, 1e-30, step)
        low, high = (self[:2] - start) / step, (self[2:] - start) / step
        near, far = np.minimum(low, high), np.maximum(low, high)
        enter = np.maximum(near[..., 0], near[..., 1]).clip(0, 1)
        leave = np.minimum(far[..., 0], far[..., 1]).clip(0, 1)
        chord_m: Floats = np.maximum(leave - enter, 0) * np.hypot(step[..., 0], step[..., 1])
        return chord_m


@dataclass(frozen=True, eq=False)
class Scene:
    """A rectangular hall with one corner at the origin, in the coordinates of the site file."""

    walls: Box
    obstacle: Box  # weakens and delays the paths that cross it; devices drive round it
    scatterers_m: Floats  # [scatterers, 3]
    scattering_m: Complexes  # [scatterers] root of the cross-section over 4 pi, with the phase it adds

    @classmethod
    def random(cls, width_m: float, depth_m: float, rng: np.random.Generator) -> Self:
        size_m = np.array([width_m, depth_m])
        centre_m = size_m * rng.uniform(0.35, 0.65, 2)
        half_m = size_m * rng.uniform(0.06, 0.1, 2)
        strength_m = np.hypot(width_m, depth_m) * rng.uniform(0.04, 0.1, _SCATTERERS)
        return cls(
            walls=Box(0.0, 0.0, width_m, depth_m),
            obstacle=Box(*(centre_m - half_m).tolist(), *(centre_m + half_m).tolist()),
            scatterers_m=rng.uniform([0, 0, 1.5], [width_m, depth_m, 4], (_SCATTERERS, 3)),
            scattering_m=strength_m * np.exp(2j * np.pi * rng.random(_SCATTERERS)),
        )

    @property
    def diagonal_m(self) -> float:
        return float(np.hypot(self.walls.right, self.walls.top))
