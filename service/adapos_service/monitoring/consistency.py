"""Finds the antennas that keep disagreeing with the others, and notices when they agree again.

The model gives each link a suspicion, but one snapshot proves little, and a device that stands in an odd
spot would repeat the same false evidence for ever. So one snapshot is kept from each of the last few places.
An antenna that is suspect at nearly all of them is left out, if the others then agree. If they do not, the
site has changed, and no antenna is to blame.
"""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from math import hypot, isnan
from typing import NamedTuple

import numpy as np

from adapos.arrays import Bools, Floats, Ints
from adapos.fix import UNRELIABLE, Fixes
from adapos.links import PADDING, Links, Outcome
from adapos.locator import Locator
from adapos_service.monitoring.exclusions import Exclusions
from adapos_service.work import copy_of

_GAPS = (4, 3, 5, 2, 6, 4, 5)  # snapshots; at an even gap, devices that take turns would not all be seen
_PLACES = 16
_LOOK_BACK = 4 * _PLACES  # snapshots; earlier samples would be pushed out before anybody looks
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
        self._exclusions = exclusions
        left, bottom, right, top = locator.info.extent
        self._cell = hypot(right - left, top - bottom) / _CELLS_A_DIAGONAL or 1.0
        self._by_place: OrderedDict[tuple[float, float], _Sample] = OrderedDict()
        self._gaps = cycle(_GAPS)
        self._snapshots = self._sample_at = 0
        self.judge_by(locator)

    def judge_by(self, locator: Locator) -> None:
        """Go on with another model. Antennas that are left out stay so until it has cleared them."""
        self._locator = locator
        self._look_at, self._wait, self._sample_at = 0, _LOOK_EVERY, self._snapshots
        self._exclusions.set_inconsistent(self._exclusions.inconsistent & locator.in_model)

    def forget(self) -> None:
        """Drop the evidence, which a repair has made stale."""
        self._by_place.clear()

    def observe(self, links: Links, fixes: Fixes) -> None:
        """Take in a batch. `links` still has those of the excluded antennas."""
        start = self._snapshots
        self._snapshots += len(fixes.status)
        if self._sample_at >= self._snapshots:
            return
        self._sample(links, fixes, start)
        if self._snapshots >= self._look_at and len(self._by_place) == _PLACES:
            self._wait = max(_LOOK_EVERY, min(self._wait * 3 // 2, _SNAPSHOTS_A_TRIAL * self._look()))
            self._look_at = self._snapshots + self._wait
            self._sample_at = max(self._sample_at, self._look_at - _LOOK_BACK)

    def _sample(self, links: Links, fixes: Fixes, start: int) -> None:
        """Keep the newest snapshots of a batch whose first has the number `start`, one for each place."""
        rows = {}
        self._sample_at = max(self._sample_at, self._snapshots - 2 * _LOOK_BACK)
        while self._sample_at < self._snapshots:
            x, y = fixes.position[row := self._sample_at - start].tolist()
            if not isnan(x):
                rows[x // self._cell, y // self._cell] = row
            self._sample_at += next(self._gaps)
        for place, row in list(rows.items())[-_PLACES:]:
            self._by_place[place] = _Sample(copy_of(links, row), fixes.suspicion[row])
            self._by_place.move_to_end(place)
            if len(self._by_place) > _PLACES:
                self._by_place.popitem(last=False)

    def _look(self) -> int:
        """Reconsider who is left out, and give the number of trials that it took."""
        samples, before = self._by_place.values(), self._exclusions.inconsistent
        antenna = np.concatenate([sample.links.antenna[0] for sample in samples])
        as_served = self._mean(antenna, np.concatenate([sample.suspicion for sample in samples]))
        accused = (as_served > _GUILTY).any()
        if not accused and not before.any():
            return 0
        kinds = {sample.links.kind for sample in samples}
        batches = [Links.join([each.links for each in samples if each.links.kind == kind]) for kind in kinds]
        out, array_of = np.zeros_like(before), self._locator.site.array_of
        suspicion, unreliable = self._try(batches, out)
        trials, heard = 1, ~np.isnan(suspicion)
        if not accused and not (suspicion[before] < _CLEARED).any():
            return trials
        while (guilty := suspicion > np.where(before, _CLEARED, _ACCOMPLICE if out.any() else _GUILTY)).any():
            worst = np.argmax(np.where(guilty, suspicion, 0))
            out |= guilty & (array_of == array_of[worst]) & (suspicion > suspicion[worst] - _ALIKE)
            if 2 * out.sum() > heard.sum():
                unreliable = 1.0
                break
            suspicion, unreliable = self._try(batches, out)
            trials += 1
        out |= before & ~heard  # silence clears nobody
        self._exclusions.set_inconsistent(out if unreliable <= _MOST_UNRELIABLE else out & before)
        return trials

    def _try(self, batches: Sequence[Links], out: Bools) -> tuple[Floats, float]:
        """Without the antennas `out`: each one's mean suspicion, and the share of unreliable fixes."""
        out = out | (self._exclusions.outcome == Outcome.DISABLED)
        antennas = [np.where(out.take(each.antenna, mode="clip"), PADDING, each.antenna) for each in batches]
        fixes = [
            self._locator.run(replace(links, antenna=antenna))
            for links, antenna in zip(batches, antennas, strict=True)
        ]
        suspicion = np.concatenate([each.suspicion for each in fixes], axis=None)
        unreliable = np.concatenate([each.status for each in fixes]) >= UNRELIABLE
        return self._mean(np.concatenate(antennas, axis=None), suspicion), float(unreliable.mean())

    def _mean(self, antenna: Ints, suspicion: Floats) -> Floats:
        """[antennas] the mean of the links' `suspicion`. NaN for an antenna that was too seldom used."""
        used, antennas = ~np.isnan(suspicion), len(self._locator.site.ids)
        count = np.bincount(antenna[used], minlength=antennas)
        total = np.bincount(antenna[used], suspicion[used], antennas)
        return total / np.where(count >= _FEWEST_PLACES, count, np.nan)
