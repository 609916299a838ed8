"""A preset: one frozen value that says how to train. Change one with `dataclasses.replace`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor, nn

from adapos.arrays import Ints
from adapos_training.dropout import Dropout
from adapos_training.network.blueprint import Blueprint
from adapos_training.network.model import Architecture
from adapos_training.placement import Placement
from adapos_training.snapshots import Snapshots


@dataclass(frozen=True)
class Lesson:
    """What an objective may learn from. The held-out stretches are not in it."""

    snapshots: Snapshots
    placement: Placement  # of these snapshots
    dropout: Dropout
    batch: int  # snapshots in a step
    device: torch.device

    def inputs(self, rows: Ints, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """The network's `cir` and `antenna` for `rows` [batch], after antenna dropout."""
        keep = self.dropout(self.snapshots.mask[rows], self.snapshots.site, rng)
        cir, antenna = self.snapshots.inputs(rows, keep)
        return cir.to(self.device), antenna.to(self.device)


class Objective(Protocol):
    def __call__(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        """Draw one batch with `rng`, run the network on it, and give the loss."""


@dataclass(frozen=True, kw_only=True)
class Preset:
    """`network(blueprint)` is a module that maps `cir` and `antenna` to an `Estimate`; see `Architecture`."""

    name: str
    network: Callable[[Blueprint], nn.Module]
    thinning: Callable[[Snapshots], Snapshots] = lambda snapshots: snapshots
    teacher: Callable[[Snapshots, np.random.Generator], Placement]
    objective: Callable[[Lesson, np.random.Generator], Objective]
    dropout: Dropout
    optimisers: Callable[[nn.Module], list[torch.optim.Optimizer]]  # each with its peak learning rate
    steps: Callable[[Snapshots], int]
    minutes: Callable[[Snapshots], float]  # the time budget, unless the user gives one
    batch: int
    warm_up: float = 0.03  # share of the run over which the learning rate rises linearly
    cool_down: float = 0.7  # share at its end over which the rate falls linearly to zero
    reads_labels: bool = True
    lineage: str | None = None  # the id of the model whose frame the teacher keeps

    def resized(self, *, width: int | None = None, layers: int | None = None) -> Self:
        """This preset with a transformer of another size. The feed-forward width keeps its ratio."""
        old = self.network
        if not isinstance(old, Architecture):
            return self
        width, layers = width or old.width, layers or old.layers
        new = replace(old, width=width, layers=layers, feed_forward=old.feed_forward * width // old.width)
        return replace(self, network=new)

    @property
    def sizes(self) -> dict[str, int]:
        """What `resized` needs to make this preset again from the one of its name."""
        network = self.network
        return {"width": network.width, "layers": network.layers} if isinstance(network, Architecture) else {}
