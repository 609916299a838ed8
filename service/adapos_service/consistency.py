"""Finds the antennas that keep disagreeing with the others, and notices when they agree again.

The model gives each link a suspicion, but one snapshot proves little, and a device that stands in an odd
spot would repeat the same false evidence for ever. So one snapshot is kept from each of the last few places.
An antenna that is suspect at nearly all of them is left out, if the others then agree. If they do not, the
site has changed, and no antenna is to blame.
"""

from collections import OrderedDict
from dataclasses import replace
from math import hypot, isnan
from typing import NamedTuple

import numpy as np

from adapos.arrays import Bools, Floats, Ints
from adapos.fix import UNRELIABLE, Fixes
from adapos.links import PADDING, Links, Outcome
from adapos.locator import Locator
from adapos_service.exclusions import Exclusions

_ONE_IN = 4  # snapshots
_PLACES = 16
_FEWEST_PLACES = 10  # at which an antenna must have been heard
_CELLS_A_DIAGONAL = 40
_GUILTY = 0.8  # mean suspicion; a sound antenna reaches 0.6 along a badly blocked aisle
_ACCOMPLICE = 0.65  # the same, beside one that is guilty
_CLEARED = 0.5
_ALIKE = 0.08  # antennas of one array that are this near the most suspect go with it
_MOST_UNRELIABLE = 0.25
_LOOK_EVERY = 32  # snapshots
_SNAPSHOTS_A_TRIAL = 160  # in the long run, so that trials add at most a tenth to the graph's work


class _Sample(NamedTuple):
    links: Links  # one snapshot as it came, with its excluded antennas
    suspicion: Floats  # [links] NaN for those that were not used


class Consistency:
    """Watches what `locator` answers, and sets the inconsistent antennas of `exclusions`."""

    def __init__(self, locator: Locator, exclusions: Exclusions) -> None:
        self._locator, self._exclusions = locator, exclusions
        left, bottom, right, top = locator.info.extent
        self._cell = hypot(right - left, top - bottom) / _CELLS_A_DIAGONAL or 1.0
        self._by_place: OrderedDict[tuple[float, float], _Sample] = OrderedDict()
        self._snapshots = self._look_at = 0
        self._wait = _LOOK_EVERY

    def observe(self, links: Links, fixes: Fixes) -> None:
        """Take in a batch. `links` still has those of the excluded antennas."""
        rows = range(-self._snapshots % _ONE_IN, len(links), _ONE_IN)
        self._snapshots += len(links)
        if self._snapshots < self._look_at - _ONE_IN * _PLACES:
            return  # they would be pushed out before anybody looks
        for row in rows[-2 * _PLACES :]:
            x, y = fixes.position[row].tolist()
            if not isnan(x):
                place = x // self._cell, y // self._cell
                self._by_place.pop(place, None)
                self._by_place[place] = _Sample(links[row : row + 1], fixes.suspicion[row])
        while len(self._by_place) > _PLACES:
            self._by_place.popitem(last=False)
        if self._snapshots >= self._look_at and len(self._by_place) == _PLACES:
            self._wait = max(_LOOK_EVERY, min(self._wait * 3 // 2, _SNAPSHOTS_A_TRIAL * self._look()))
            self._look_at = self._snapshots + self._wait

    def _look(self) -> int:
        """Reconsider who is left out, and give the number of trials that it took."""
        samples = list(self._by_place.values())
        antenna = np.concatenate([sample.links.antenna[0] for sample in samples])
        accused = (
            self._mean(antenna, np.concatenate([sample.suspicion for sample in samples])) > _GUILTY
        ).any()
        before: Bools = self._exclusions.outcome == Outcome.INCONSISTENT
        if not accused and not before.any():
            return 0
        links = Links.join([each.links for each in samples if each.links.kind == samples[-1].links.kind])
        out, array_of = np.zeros_like(before), self._locator.site.array_of
        trials = 0
        while True:
            suspicion, unreliable = self._try(links, out)
            trials += 1
            if trials == 1 and not accused and not (suspicion[before] < _CLEARED).any():
                return trials
            guilty = suspicion > np.where(before, _CLEARED, _ACCOMPLICE if out.any() else _GUILTY)
            if not guilty.any():
                break
            worst = np.argmax(np.where(guilty, suspicion, 0))
            out |= guilty & (array_of == array_of[worst]) & (suspicion > suspicion[worst] - _ALIKE)
            if 2 * out.sum() > len(out):
                unreliable = 1.0
                break
        self._exclusions.set_inconsistent(out if unreliable <= _MOST_UNRELIABLE else out & before)
        return trials

    def _try(self, links: Links, out: Bools) -> tuple[Floats, float]:
        """Without the antennas `out`: each one's mean suspicion, and the share of unreliable fixes."""
        out = out | (self._exclusions.outcome == Outcome.DISABLED)
        antenna = np.where(out.take(links.antenna, mode="clip"), PADDING, links.antenna)
        fixes = self._locator.run(replace(links, antenna=antenna))
        return self._mean(antenna.ravel(), fixes.suspicion.ravel()), float(
            np.mean(fixes.status >= UNRELIABLE)
        )

    def _mean(self, antenna: Ints, suspicion: Floats) -> Floats:
        """[antennas] the mean of the links' `suspicion`. NaN for an antenna that was too seldom used."""
        used, antennas = ~np.isnan(suspicion), len(self._locator.site.ids)
        count = np.bincount(antenna[used], minlength=antennas)
        total = np.bincount(antenna[used], suspicion[used], antennas)
        return total / np.where(count >= _FEWEST_PLACES, count, np.nan)
