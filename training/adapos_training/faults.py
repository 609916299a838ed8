"""Snapshots gone wrong, made from good ones, from which the network learns when not to be trusted.

Each fault maps `cir` [batch, links, taps, 2] and `antenna` [batch, links] to the same. A fault spoils a whole
snapshot; a lie spoils a few links, and the others still tell the place.
"""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.fft import fft, ifft

from adapos.arrays import Ints
from adapos.site import Site

Inputs = tuple[Tensor, Tensor]

_SHORTEST_STEP_S = 15e-9  # of the delays that a replaced radio or cable may add or take away
_STEP_RANGE = 8.0
_FEWEST_TAPS_TO_STEP = 8


def with_faults(cir: Tensor, antenna: Tensor, site: Site, rng: Generator) -> Inputs:
    """The same snapshots, each with a fault of some kind."""
    kinds = [_renumbered, _shuffled, _swapped_iq, _mixed, _echoing, _renumbered, _renumbered, _drowned]
    parts = zip(kinds, cir.tensor_split(len(kinds)), antenna.tensor_split(len(kinds)), strict=True)
    spoiled = [kind(some_cir, some_antenna, site, rng) for kind, some_cir, some_antenna in parts]
    faulty, numbers = (torch.cat(each) for each in zip(*spoiled, strict=True))
    return faulty if site.phase else _as_magnitudes(faulty, cir, site), numbers


def with_lies(cir: Tensor, antenna: Tensor, site: Site, rng: Generator) -> tuple[Tensor, Tensor, Tensor]:
    """The same snapshots with two cables swapped or one radio's delay stepped, and where, [batch, links]."""
    links, (batch, _, taps, _) = antenna.cpu().numpy(), cir.shape
    present = links >= 0
    lot = rng.random(links.shape) - 2 * present
    first = np.take_along_axis(links, lot.argmin(1, keepdims=True), 1)
    # Half of the time, the fault stays within one array.
    mates = present & (site.array_of[links] == site.array_of[first]) & (rng.random((batch, 1)) < 0.5)
    second = np.take_along_axis(links, (lot - mates + 9 * (links == first)).argmin(1, keepdims=True), 1)
    may_step = site.shared_clock and taps >= _FEWEST_TAPS_TO_STEP
    steps = may_step & (rng.random((batch, 1)) < 0.5)
    swapped = ~steps & (second >= 0) & (first != second) & ((links == first) | (links == second))
    # A delay that all the links share is the device's clock, and no fault.
    stepped = steps & (mates | (links == first))
    stepped &= (stepped != present).any(1, keepdims=True)
    by_taps = _SHORTEST_STEP_S / site.tap_s * _STEP_RANGE ** rng.random((batch, 1))
    by_taps = np.ceil(by_taps).clip(max=taps // 3).astype(int) * rng.choice([-1, 1], (batch, 1))
    source = (np.arange(taps) - (by_taps * stepped)[..., None]) % taps
    source_taps, numbers, lying = (
        torch.from_numpy(each).to(cir.device)
        for each in (source, np.where(swapped, first + second - links, links), swapped | stepped)
    )
    return cir.take_along_dim(source_taps[..., None], 2), numbers, lying


def _shuffled(cir: Tensor, antenna: Tensor, site: Site, rng: Generator) -> Inputs:
    return cir, _numbered(antenna, rng.permutation(len(site.ids)))


def _renumbered(cir: Tensor, antenna: Tensor, site: Site, rng: Generator) -> Inputs:
    """Counted from another antenna, or backwards: on a regular layout the geometry still looks right."""
    count = len(site.ids)
    start = rng.choice([1, -1, count // 2, 1 + int(rng.integers(max(1, count - 1)))])
    backwards = rng.random() < 0.5
    numbers = np.arange(count)[::-1].copy() if backwards else np.arange(count)
    return cir, _numbered(antenna, np.roll(numbers, rng.choice([0, start]) if backwards else start))


def _swapped_iq(cir: Tensor, antenna: Tensor, site: Site, rng: Generator) -> Inputs:
    """Swapped in the taps, which hardly shows on single antennas, or in the subcarriers, which turns time."""
    in_taps = site.phase and rng.random() < (0.7 if len(site.array_names) < len(site.ids) else 0.1)
    return cir.flip(3) if in_taps else cir.flip(2, 3), antenna


def _mixed(cir: Tensor, antenna: Tensor, site: Site, rng: Generator) -> Inputs:
    """Two places at once."""
    return cir + cir.roll(1, 0), antenna


def _echoing(cir: Tensor, antenna: Tensor, site: Site, rng: Generator) -> Inputs:
    """Strong paths that the site does not have."""
    strength = torch.randn(*cir.shape[:2], 1, 1, device=cir.device)
    return cir + strength * cir.roll(int(rng.integers(1, 7)), 2), antenna


def _drowned(cir: Tensor, antenna: Tensor, site: Site, rng: Generator) -> Inputs:
    return torch.randn_like(cir), antenna


def _as_magnitudes(faulty: Tensor, good: Tensor, site: Site) -> Tensor:
    """As radios with no phase would send it. Otherwise its phases alone would give each fault away."""
    values, pattern = torch.view_as_complex(faulty), torch.view_as_complex(good)
    if site.subcarriers_hz:
        return torch.view_as_real(ifft(fft(values).abs() * fft(pattern).sgn()))
    return torch.view_as_real(values.abs() * pattern.sgn())


def _numbered(antenna: Tensor, numbers: Ints) -> Tensor:
    return torch.where(antenna >= 0, torch.as_tensor(numbers, device=antenna.device)[antenna], antenna)
