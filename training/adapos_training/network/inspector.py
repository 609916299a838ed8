"""Tells which links disagree with the others of their snapshot, as after a swap of cables.

The network is forgiving, so it places the device about right despite one wrong link. The inspector learns
what each antenna usually shows at each place, and judges each link by how far it is from that. No gradient
flows from it into the network, so it costs no accuracy.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from adapos_training.network.blueprint import Blueprint
from adapos_training.network.features import LinkFeatures
from adapos_training.network.transformer import share_of

_RANK = 48
_HIDDEN = 32
_MAP_GAIN = 10.0  # brings a probability that is spread over a few landmarks to about unit size
_MOST_DEVIATIONS = 8.0


class Evidence(NamedTuple):
    antenna: Tensor  # [batch, links]
    features: Tensor  # [batch, links, features] from `LinkFeatures`
    tokens: Tensor  # [batch, links, width] from the transformer
    probability: Tensor  # [batch, landmarks]


class Inspector(nn.Module):
    pick_clues: Tensor
    relative: Tensor

    def __init__(self, blueprint: Blueprint, features: LinkFeatures, width: int) -> None:
        super().__init__()
        clues = features.relative_clues + features.own_clues
        self.register_buffer("pick_clues", torch.eye(features.size)[:, clues], persistent=False)
        relative = torch.arange(len(clues)) < len(features.relative_clues)
        self.register_buffer("relative", relative.float(), persistent=False)
        self.antennas, self.clues = blueprint.antennas, len(clues)
        self.place = nn.Linear(len(blueprint.landmarks), _RANK, bias=False)
        self.usual = nn.Linear(_RANK, 2 * len(clues) * blueprint.antennas)
        self.of_link = nn.Linear(2 * len(clues) + width, _HIDDEN, bias=False)
        self.of_snapshot = nn.Linear(len(clues), _HIDDEN, bias=False)
        self.of_antenna = nn.Embedding(blueprint.antennas, _HIDDEN)
        nn.init.zeros_(self.of_antenna.weight)
        self.verdict = nn.Sequential(nn.ReLU(), nn.Linear(_HIDDEN, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, 1))

    def forward(self, evidence: Evidence) -> Tensor:
        """[batch, links] the log of how much likelier each link is to be wrong than right, at even odds."""
        return self._judge(evidence, self._deviations(evidence)[0])

    def loss(self, evidence: Evidence, lying: Tensor) -> Tensor:
        """`lying` [liars, links] marks the wrong links of the batch's last rows."""
        evidence = Evidence(*(part.detach() for part in evidence))
        deviations, log_precision = self._deviations(evidence)
        honest, present = len(evidence.antenna) - len(lying), (evidence.antenna >= 0).float()
        # Laplace's likelihood, since a path that is blocked leaves a long tail.
        misfit = ((deviations.abs() - log_precision) * (deviations != 0))[:honest].mean()
        lying = functional.pad(lying.float(), (0, 0, honest, 0))
        odds = (present.sum() - lying.sum()) / lying.sum().clamp(min=1)
        suspicion = self._judge(evidence, deviations.detach())
        return misfit + functional.binary_cross_entropy_with_logits(
            suspicion, lying, present, pos_weight=odds
        )

    def _deviations(self, evidence: Evidence) -> tuple[Tensor, Tensor]:
        """[batch, links, clues] how many spreads each clue is from the usual, and minus the spread's log."""
        antenna = evidence.antenna
        table = self.usual(self.place(_MAP_GAIN * evidence.probability)).view(-1, 2 * self.clues)
        rows = self.antennas * torch.arange(antenna.shape[0], device=antenna.device)[:, None]
        usual, log_precision = table[rows + antenna.clamp(min=0)].float().chunk(2, 2)
        log_precision = log_precision.clamp(max=4)
        clues = evidence.features @ self.pick_clues
        # Relative clues are measured from the mean of the links that are present, whichever those are.
        excess = clues - usual
        excess = excess - self.relative * (share_of(antenna >= 0)[:, None] @ excess)
        # A clue is exactly zero where there is nothing to compare the link with.
        known = (clues != 0) & (antenna >= 0)[..., None]
        return excess * known * log_precision.exp(), log_precision

    def _judge(self, evidence: Evidence, deviations: Tensor) -> Tensor:
        present = evidence.antenna >= 0
        deviations = deviations.clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        size = deviations.abs()
        hidden = (
            self.of_link(torch.cat([deviations, size, evidence.tokens], 2))
            + self.of_snapshot(share_of(present)[:, None] @ size)
            + self.of_antenna(evidence.antenna.clamp(min=0))
        )
        return torch.where(present, self.verdict(hidden).flatten(1).float(), -30.0)
