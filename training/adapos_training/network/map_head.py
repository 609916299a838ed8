"""A head that gives a probability for each of a few hundred landmarks on the floor.

With few antennas a snapshot fits several places. A map can say so, where two coordinates cannot, and its
spread is the covariance.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from adapos_training.network.blueprint import Blueprint
from adapos_training.network.heads import Estimate, Head, full_precision

_HIDDEN = 256
_MEDIAN_STEPS = 2
_MEDIAN_SOFTNESS = 4.0  # in spacings; places nearer than this are averaged
_MISS_WEIGHT = 3.0
_FAULT_WEIGHT = 2.0


class MapHead(Head):
    """Its two novelty scores are a learned one, for the faults that training imitates, and how far the
    snapshot's vector points from those that were seen at the same place."""

    landmarks: Tensor  # [landmarks, 2] from `centre`, in units of `spacing`
    centre: Tensor

    def __init__(self, blueprint: Blueprint, width: int) -> None:
        super().__init__()
        landmarks = torch.tensor(blueprint.landmarks, dtype=torch.float64)
        self.spacing = float(torch.cdist(landmarks, landmarks).kthvalue(2).values.median())
        self.register_buffer("centre", landmarks.mean(0).float(), persistent=False)
        self.register_buffer(
            "landmarks", ((landmarks - self.centre) / self.spacing).float(), persistent=False
        )
        self.hidden = nn.Sequential(nn.Linear(width, _HIDDEN), nn.ReLU())
        self.output_map = nn.Linear(_HIDDEN, len(landmarks))
        self.output_shift = nn.Linear(_HIDDEN, 2)
        self.output_fault = nn.Linear(_HIDDEN, 1)
        self.usual = nn.Parameter(0.01 * torch.randn(len(landmarks), width))

    def estimate(self, pooled: Tensor) -> Estimate:
        logits, shift, fault = self._outputs(pooled)
        with full_precision(logits):
            probability = logits.softmax(1)
            position = self._median(probability) + shift
            offset = self.landmarks.T - position[..., None]
            covariance = (offset * probability[:, None]) @ offset.transpose(1, 2)
            novelty = torch.cat([fault, self._strangeness(pooled.float(), probability).log()], 1)
            return Estimate(self.centre + self.spacing * position, self.spacing**2 * covariance, novelty)

    def loss(self, pooled: Tensor, place: Tensor) -> Tensor:
        logits, shift, fault = self._outputs(pooled)
        with full_precision(logits):
            real = len(place)
            faulty = (torch.arange(len(pooled), device=pooled.device) >= real).float()
            place, logits = (place - self.centre) / self.spacing, logits[:real]
            closeness = -torch.cdist(place, self.landmarks).square() / 2
            wanted = (closeness - closeness.amax(1, keepdim=True)).clamp(min=-30).softmax(1)
            probability = logits.softmax(1)
            miss: Tensor = (self._median(probability) + shift[:real] - place).norm(dim=1)
            return (
                functional.cross_entropy(logits, wanted)
                + _MISS_WEIGHT * miss.log1p().mean()
                + _FAULT_WEIGHT * functional.binary_cross_entropy_with_logits(fault[:, 0], faulty)
                + self._strangeness(pooled[:real].detach().float(), probability.detach()).log().mean()
            )

    def map(self, pooled: Tensor) -> Tensor:
        """[batch, landmarks] the probability of each."""
        return self._outputs(pooled)[0].softmax(1)

    def _outputs(self, pooled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hidden = self.hidden(pooled)
        return (
            self.output_map(hidden).float(),
            self.output_shift(hidden).float(),
            self.output_fault(hidden).float(),
        )

    def _median(self, probability: Tensor) -> Tensor:
        """[batch, 2] Weiszfeld's steps from the mean, which would fall between two likely places."""
        position = probability @ self.landmarks
        squares = (self.landmarks * self.landmarks).sum(1) + _MEDIAN_SOFTNESS**2
        for _ in range(_MEDIAN_STEPS):
            cross = torch.addmm(squares, position, self.landmarks.T, alpha=-2)
            weight = probability / (cross + (position * position).sum(1, keepdim=True)).sqrt()
            position = weight @ self.landmarks / weight.sum(1, keepdim=True)
        return position

    def _strangeness(self, pooled: Tensor, probability: Tensor) -> Tensor:
        usual = probability @ self.usual
        return 1.001 - (functional.normalize(pooled) * functional.normalize(usual)).sum(1, keepdim=True)
