"""The paper's objective: distances in the chart should match the pseudo-distances (section III)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from adapos_training.network.heads import full_precision
from adapos_training.paper.distances import Distances, paper_distances
from adapos_training.preset import Lesson, Objective
from adapos_training.snapshots import Snapshots

_WEIGHT_OFFSET = 0.1  # of the mean pseudo-distance


def weighted_stress(apart: Tensor, target: Tensor) -> Tensor:
    """The mean of (r - d)^2 / (d + beta), for chart distances r and pseudo-distances d, both [pairs].

    The paper calls its loss weighted and gives no weight. This form is that of Stephan et al.
    """
    return ((apart - target).square() / (target + _WEIGHT_OFFSET)).mean()


@dataclass(frozen=True, kw_only=True)
class Siamese:
    """Half of each batch is roots, and each root is paired with every snapshot of the batch.

    So one pass of the network serves batch^2 / 2 pairs. Each snapshot draws its own antennas.
    """

    distances: Callable[[Snapshots, np.random.Generator], Distances] = paper_distances
    loss: Callable[[Tensor, Tensor], Tensor] = weighted_stress

    def __call__(self, lesson: Lesson, rng: np.random.Generator) -> Objective:
        distances = self.distances(lesson.snapshots, rng)
        array_of = torch.from_numpy(lesson.snapshots.site.array_of).to(lesson.device)

        def objective(network: nn.Module, rng: np.random.Generator) -> Tensor:
            roots = rng.integers(len(distances.roots), size=max(1, lesson.batch // 2))
            others = rng.integers(len(lesson.snapshots), size=lesson.batch - len(roots))
            rows = np.concatenate([distances.roots[roots], others])
            cir, antenna = lesson.inputs(rows, rng)
            chart = network(turn_arrays(cir, antenna, array_of), antenna).position
            target = distances.lengths[roots[:, None], rows].to(lesson.device)
            with full_precision(chart):
                apart = (chart[: len(roots), None] - chart).norm(dim=2)
                known = target.isfinite()
                return self.loss(apart[known], target[known])

        return objective


def turn_arrays(cir: Tensor, antenna: Tensor, array_of: Tensor) -> Tensor:
    """Give each array of `cir` [batch, links, taps, 2] a random phase, as its free oscillator does.

    Otherwise the network learns each training snapshot's phases by heart. `array_of` is int64 [antennas].
    """
    angle = 2 * torch.pi * torch.rand(len(cir), len(array_of)).to(cir.device).gather(1, array_of[antenna])
    return torch.view_as_real(torch.view_as_complex(cir) * torch.exp(1j * angle)[..., None])
