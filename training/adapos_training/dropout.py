"""Antenna dropout: which links each training batch keeps (section IV of the AdaPos paper)."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from adapos.arrays import Bools, Ints
from adapos.errors import InputError
from adapos.site import Site

Unit = Literal["antennas", "arrays"]


class Dropout(Protocol):
    def __call__(self, present: Bools, site: Site, rng: np.random.Generator) -> Bools:
        """The links to keep, of those `present` [batch, antennas]; at least one in each snapshot."""


@dataclass(frozen=True)
class FixedN:
    """Every snapshot keeps `count` random antennas, or whole arrays."""

    count: int
    unit: Unit = "antennas"

    def __call__(self, present: Bools, site: Site, rng: np.random.Generator) -> Bools:
        unit_of = _unit_of(site, self.unit)
        units = int(unit_of.max()) + 1
        if not 1 <= self.count <= units:
            raise InputError(f"dropout cannot keep {self.count} {self.unit}: the site has {units}")
        heard = present @ (unit_of[:, None] == np.arange(units))
        lot = rng.random(heard.shape) - heard
        kept: Bools = lot <= np.partition(lot, self.count - 1)[:, self.count - 1, None]
        return present & kept[:, unit_of]


@dataclass(frozen=True)
class RandomN:
    """Each batch first draws its count, uniformly from one to all."""

    unit: Unit = "antennas"

    def __call__(self, present: Bools, site: Site, rng: np.random.Generator) -> Bools:
        count = int(rng.integers(_unit_of(site, self.unit).max() + 1)) + 1
        return FixedN(count, self.unit)(present, site, rng)


@dataclass(frozen=True)
class Outages:
    """Random-N over antennas and over whole arrays, with more batches that keep few, and that keep all."""

    def __call__(self, present: Bools, site: Site, rng: np.random.Generator) -> Bools:
        if rng.random() < 0.2:
            return RandomN("arrays")(present, site, rng)
        antennas = present.shape[1]
        count = int(1.5 + 1.1 * antennas * rng.random() ** 1.5)
        return FixedN(min(count, antennas))(present, site, rng)


def _unit_of(site: Site, unit: Unit) -> Ints:
    return site.array_of if unit == "arrays" else np.arange(len(site.ids))
