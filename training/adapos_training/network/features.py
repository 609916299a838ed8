"""What the network is told of each link: only what no clock, gain or oscillator phase can change."""

import numpy as np
import torch
from torch import Tensor, nn

from adapos.arrays import Ints
from adapos_training.network.alignment import Aligned, Alignment
from adapos_training.network.blueprint import Blueprint
from adapos_training.network.heads import full_precision
from adapos_training.network.transformer import share_of

_LEAD_CELLS = 2
_MOST_PROFILE_CELLS = 64
_PAIR_CELLS = 8
_MOST_PARTNERS = 6
_PROFILE_CLUES = 6
_NO_PARTNER = -2  # matches no antenna, and no padding


class LinkFeatures(nn.Module):
    """[batch, links, size] features, each of about unit spread:

    - the compressed magnitudes after the first arrival, and the noise floor;
    - in an array, products with the conjugates of other links, which hold the angles of the early paths;
    - with a shared clock, the arrival time and the power, against the mean of the present links;
    - the magnitudes of the spectrum, which tell places apart within a wavelength.
    """

    partners: Tensor
    arrival_radians: Tensor

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        site = blueprint.site
        self.alignment = alignment = Alignment(site, blueprint.taps)
        cells = min(
            alignment.cells, _MOST_PROFILE_CELLS, round(blueprint.echo_s / alignment.cell_s) + _LEAD_CELLS
        )
        self.to_profile = alignment.sampler(np.arange(2 * cells) / 2 - _LEAD_CELLS)
        self.to_early_paths = alignment.sampler(np.arange(min(cells, _PAIR_CELLS), dtype=float))
        self.register_buffer("partners", torch.tensor(partners_of(site.array_of)), persistent=False)
        self.register_buffer("arrival_radians", 3 * 0.6 ** torch.arange(6), persistent=False)
        self.shared_clock = site.shared_clock
        self.size = self.forward(torch.ones(1, 1, blueprint.taps, 2), torch.zeros(1, 1).long()).shape[2]

        # A few features that a place settles, by index: the start of the profile, the phases of the first
        # path, and the power and the arrival against the other links'.
        pairs, pair_cells = 2 * cells + 1, min(cells, _PAIR_CELLS)
        levels = pairs + 2 * self.partners.shape[1] * pair_cells
        self.own_clues = [*range(2, 2 * cells, 2)[:_PROFILE_CLUES], *range(pairs, levels, pair_cells)] or [0]
        self.relative_clues = [levels, levels + 1] if site.shared_clock else []

    def forward(self, cir: Tensor, antenna: Tensor) -> Tensor:
        with full_precision(cir):
            return torch.cat(self._parts(self.alignment(cir, antenna), antenna), 2)

    def _parts(self, links: Aligned, antenna: Tensor) -> list[Tensor]:
        spectrum = torch.cat([links.real, links.imag], 2)
        parts = [4 * self.to_profile.power(spectrum).sqrt().sqrt() - 1.6, links.log_floor + 5]
        if self.partners.shape[1]:
            parts += self._pair_products(spectrum, antenna)
        if self.shared_clock:
            share = share_of(antenna >= 0)[:, None]
            arrival, log_peak = links.arrival - share @ links.arrival, links.log_peak - share @ links.log_peak
            angle = arrival * self.arrival_radians
            parts += [log_peak, arrival, 3 * angle.cos(), 3 * angle.sin()]
        magnitude = (links.real * links.real + links.imag * links.imag).sqrt()
        return [*parts, 3 * self.alignment.cells * magnitude - 4]

    def _pair_products(self, spectrum: Tensor, antenna: Tensor) -> list[Tensor]:
        """Real and imaginary parts [batch, links, partners x cells]; zeros where a partner is missing."""
        real, imag = self.to_early_paths(spectrum)
        compress = 0.5 * (real * real + imag * imag + 1e-3).sqrt().sqrt()
        real, imag = real / compress, imag / compress
        pick = (self.partners[antenna].flatten(1)[..., None] == antenna[:, None]).float()
        shape = (*antenna.shape, self.partners.shape[1] * real.shape[2])
        other_real, other_imag = (pick @ real).reshape(shape), (pick @ imag).reshape(shape)
        real, imag = (torch.cat([part] * self.partners.shape[1], 2) for part in (real, imag))
        return [real * other_real + imag * other_imag, imag * other_real - real * other_imag]


def partners_of(array_of: Ints) -> Ints:
    """[antennas, partners] whom each antenna is compared with: the next ones of its array, in a ring.

    Half the ring covers every pair once. A large array gets both near and far partners.
    """
    half_ring = int(np.bincount(array_of).max()) // 2
    steps = np.arange(1, half_ring + 1)
    if half_ring > _MOST_PARTNERS:
        steps = np.unique(np.geomspace(1, half_ring, _MOST_PARTNERS).round().astype(int))
    partners = np.full((len(array_of), len(steps)), _NO_PARTNER)
    for array in np.unique(array_of):
        ring = np.flatnonzero(array_of == array)
        for slot, step in enumerate(steps[steps < len(ring)]):
            partners[ring, slot] = np.roll(ring, -step)
    return partners


class FeatureEncoder(nn.Module):
    """One MLP for all links, whose hidden units each antenna scales and shifts in its own way."""

    def __init__(self, blueprint: Blueprint, width: int) -> None:
        super().__init__()
        self.features = LinkFeatures(blueprint)
        self.first = nn.Linear(self.features.size, 3 * width, bias=False)
        self.scale, self.shift = (nn.Embedding(blueprint.antennas, 3 * width) for _ in range(2))
        nn.init.normal_(self.scale.weight, mean=1.0, std=0.5)
        nn.init.normal_(self.shift.weight, std=0.5)
        self.second = nn.Linear(3 * width, width, bias=False)

    def forward(self, cir: Tensor, antenna: Tensor) -> Tensor:
        return self.embed(self.features(cir, antenna), antenna)

    def embed(self, features: Tensor, antenna: Tensor) -> Tensor:
        index = antenna.clamp(min=0)
        hidden = self.first(features) * self.scale(index) + self.shift(index)
        return self.second(hidden.relu())  # type: ignore[no-any-return]
