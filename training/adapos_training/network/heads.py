"""What a head receives and gives, and the plainest one."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from adapos_training.network.blueprint import Blueprint


class Estimate(NamedTuple):
    """A network's answer, before calibration. All float32, in the frame's units."""

    position: Tensor  # [batch, 2]
    covariance: Tensor  # [batch, 2, 2]
    novelty: Tensor  # [batch, scores] each on its own scale; higher if less like the training data
    suspicion: Tensor | None = None  # [batch, links] the log odds that a link disagrees with the others

    @classmethod
    def at(cls, position: Tensor) -> "Estimate":
        """A bare position. Calibration gives it one radius for each antenna count."""
        zeros = torch.zeros_like(position[:, :1])
        return cls(position, zeros[..., None] + torch.eye(2, device=position.device), zeros)


class Head(nn.Module, ABC):
    """Takes `pooled` [batch, width], the transformer's mean over the links."""

    @abstractmethod
    def estimate(self, pooled: Tensor) -> Estimate: ...

    def loss(self, pooled: Tensor, place: Tensor) -> Tensor:
        """The loss for known places [places, 2]. Further rows of `pooled` are snapshots with a fault."""
        return (self.estimate(pooled[: len(place)]).position - place).norm(dim=1).mean()  # type: ignore[no-any-return]


class PointHead(Head):
    """An MLP to two coordinates."""

    centre: Tensor
    scale: Tensor

    def __init__(self, blueprint: Blueprint, width: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(width, width), nn.ReLU())
        self.output = nn.Linear(width, 2)
        landmarks = torch.tensor(blueprint.landmarks or ((-1.0, -1.0), (1.0, 1.0)))
        self.register_buffer("centre", landmarks.mean(0))
        self.register_buffer("scale", landmarks.std(0, correction=0).mean())

    def estimate(self, pooled: Tensor) -> Estimate:
        hidden = self.hidden(pooled).float()
        with full_precision(hidden):
            return Estimate.at(self.centre + self.scale * self.output(hidden))


def full_precision(like: Tensor) -> torch.autocast:
    """Training may run in bfloat16, which is too coarse for delays, phases and coordinates."""
    return torch.autocast(like.device.type, enabled=False)
