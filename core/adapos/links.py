"""A batch of links as they arrive, and the checks on them that need no history."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from adapos.arrays import Bools, Complexes, Floats, Ints
from adapos.site import Domain

PADDING = -1
"""The antenna index of a slot that holds no link."""

_FEWEST_TAPS_TO_JUDGE = 12
_LOUD_OVER_FLOOR = 10.0


class Outcome(IntEnum):
    """What became of a link. Everything after `MISSING` is a reason for rejecting it."""

    USED = 0
    MISSING = 1
    UNKNOWN = 2
    WRONG_LENGTH = 3
    NON_FINITE = 4
    SILENT = 5
    NOISE = 6
    FROZEN = 7
    INCONSISTENT = 8
    DISABLED = 9


@dataclass(frozen=True, slots=True)
class Links:
    """Snapshots with their links in any order. A slot whose antenna is `PADDING` may hold anything."""

    values: Complexes  # [snapshots, links, taps or subcarriers] complex64
    antenna: Ints  # [snapshots, links] int64, index in the site file
    domain: Domain = "cir"
    delay_s: Floats | None = None  # [snapshots, links] when each first tap starts on the shared time axis


def find_noise(cir: Complexes, usable: Bools) -> Bools:
    """[snapshots, links] the links that hold no signal, yet are loud beside their snapshot's others.

    A link holds no signal if its taps are as even as white noise, for which mean(|h|)^2 / mean(|h|^2)
    is pi / 4. It is loud if it stands well above the noise floor of the links that do hold one, so a
    weak or blocked link passes.
    """
    taps = cir.shape[-1]
    if taps < _FEWEST_TAPS_TO_JUDGE:
        return np.zeros_like(usable)
    magnitude = np.abs(cir).astype(np.float64)
    energy = np.einsum("slt,slt->sl", magnitude, magnitude)
    even = usable & (magnitude.sum(-1) ** 2 > (np.pi / 4 - 0.9 / taps**0.5) * taps * energy)
    if not even.any():
        return even
    peaked = usable & ~even
    rows = np.flatnonzero(even.any(1) & peaked.any(1))
    # The lower quartile of noise power is -log(3/4) times its mean.
    floor = np.partition(magnitude[rows], taps // 4)[..., taps // 4] ** 2 / -np.log(0.75)
    floors = np.sort(np.where(peaked[rows], floor, np.inf))
    median_floor = np.take_along_axis(floors, (peaked[rows].sum(1, keepdims=True) - 1) // 2, 1)
    noise = np.zeros_like(usable)
    noise[rows] = even[rows] & (energy[rows] / taps > _LOUD_OVER_FLOOR * median_floor)
    return noise
