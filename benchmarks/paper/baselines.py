"""The paper's two baselines: a ResNet with missing antennas zeroed, and one such model for each subset."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from adapos.arrays import Bools
from adapos.site import Site
from adapos_training.network.blueprint import Blueprint
from adapos_training.network.heads import Estimate, full_precision
from adapos_training.paper import Channels, Distances, ResNet, paper_distances
from adapos_training.snapshots import Snapshots

_DENSE = 200


def in_site_order(values: Tensor, antenna: Tensor, antennas: int) -> Tensor:
    """[batch, links, ...] as [batch, antennas, ...], with zeros for the antennas that are missing."""
    placed = values.new_zeros(len(values), antennas + 1, *values.shape[2:])
    placed[torch.arange(len(values))[:, None], antenna] = values  # padding, -1, lands in the spare row
    return placed[:, :antennas]


class ZeroedResNet(nn.Module):
    """One ResNet along the taps, whose input channels are the three of every antenna of the site."""

    def __init__(self, blueprint: Blueprint, width: int) -> None:
        super().__init__()
        self.antennas = blueprint.antennas
        self.channels = Channels(blueprint)
        self.resnet = ResNet(
            inputs=3 * self.antennas, taps=blueprint.taps, stem=width, widest=2 * width, outputs=_DENSE
        )
        self.output = nn.Sequential(nn.ReLU(), nn.Linear(_DENSE, 2))

    def forward(self, cir: Tensor, antenna: Tensor) -> Estimate:
        hidden = self.resnet(in_site_order(self.channels(cir), antenna, self.antennas).flatten(1, 2))
        with full_precision(hidden):
            return Estimate.at(self.output(hidden.float()))


@dataclass(frozen=True)
class OnlyArrays:
    """The dropout rule of a subset model. An antenna that stands alone is an array of one."""

    arrays: tuple[int, ...]  # indices into `Site.array_names`

    def __call__(self, present: Bools, site: Site, rng: np.random.Generator) -> Bools:
        return present & self.antennas(site)

    def antennas(self, site: Site) -> Bools:
        """[antennas] true for those of the subset."""
        return np.isin(site.array_of, self.arrays)

    def own_distances(self, snapshots: Snapshots, rng: np.random.Generator) -> Distances:
        """Pseudo-distances that know nothing of the other antennas."""
        kept = self.antennas(snapshots.site)
        own = replace(snapshots, cir=snapshots.cir * kept[:, None], mask=snapshots.mask & kept)
        return paper_distances(own, rng)
