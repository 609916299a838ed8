"""A head that gives a probability for each of a few hundred landmarks on the floor.

With few antennas a snapshot fits several places. A map can say so, where two coordinates cannot, and its
spread is the covariance.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from adapos_training.network.blueprint import Blueprint
from adapos_training.network.heads import Encoded, Estimate, Head, full_precision

_HIDDEN = 256
_WITNESS_RANK = 24
BLUR = 1.0
PULL = 1.2
WITNESS = 0.3
MEDIAN_STEPS = 0
RES = 1.0


class MapHead(Head):
    """Novelty is disagreement: each link also draws a map alone, which should be high where the joint one is."""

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
        self.witness = nn.Linear(width, _WITNESS_RANK)
        self.output_witness = nn.Linear(_WITNESS_RANK, len(landmarks), bias=False)

    def estimate(self, encoded: Encoded) -> Estimate:
        logits, shift, link_logits = self._outputs(encoded)
        with full_precision(logits):
            probability = logits.softmax(1)
            position = probability @ self.landmarks + shift
            offset = self.landmarks.T - position[..., None]
            covariance = (offset * probability[:, None]) @ offset.transpose(1, 2)
            support = (link_logits.softmax(2) @ probability[..., None]).flatten(1)
            surprise = -(support + 0.1 / len(self.landmarks)).log() * encoded.present
            novelty = surprise.sum(1) / encoded.present.sum(1).clamp(min=1)
            return Estimate(self.centre + self.spacing * position, self.spacing**2 * covariance, novelty)

    def loss(self, encoded: Encoded, place: Tensor) -> Tensor:
        # The links' own maps learn well enough from one link of each snapshot.
        slot = torch.multinomial(encoded.present.float() + 1e-9, 1)[..., None]
        logits, shift, link_logits = self._outputs(
            encoded._replace(links=encoded.links.take_along_dim(slot, 1))
        )
        with full_precision(logits):
            place = (place - self.centre) / self.spacing
            closeness = -torch.cdist(place, self.landmarks).square() / (2 * BLUR**2)
            wanted = (closeness - closeness.amax(1, keepdim=True)).clamp(min=-30).softmax(1)
            miss = (logits.softmax(1) @ self.landmarks + shift - place).norm(dim=1).mean()
            return (
                functional.cross_entropy(logits, wanted)
                + PULL * miss
                + WITNESS * functional.cross_entropy(link_logits[:, 0], wanted)
            )

    def _outputs(self, encoded: Encoded) -> tuple[Tensor, Tensor, Tensor]:
        hidden = self.hidden(encoded.snapshot)
        link_logits = self.output_witness(self.witness(encoded.links))
        return self.output_map(hidden).float(), RES * self.output_shift(hidden).float(), link_logits.float()
