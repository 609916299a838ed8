"""The antennas that the server leaves out although their links arrive."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from adapos.arrays import Bools, Ints
from adapos.links import REASONS, Links, Outcome
from adapos.site import Site

log = logging.getLogger(__name__)


class Exclusions:
    """An `Outcome` for each antenna: `USED`, `DISABLED` or `INCONSISTENT`. `on_change` hears of changes."""

    def __init__(self, site: Site, on_change: Callable[[Ints, Bools], None]) -> None:
        self._ids, self._on_change = site.ids, on_change
        self.outcome: Ints = np.zeros(len(site.ids), np.int8)  # [antennas]
        self._recorded: Bools = np.zeros(len(site.ids), bool)  # [antennas] disabled, but stored to train on
        self._any = False

    @property
    def inconsistent(self) -> Bools:
        """[antennas]"""
        return np.equal(self.outcome, Outcome.INCONSISTENT)

    def disable(self, antenna: int, *, record: bool = False) -> None:
        """Leave an antenna out until `enable`. With `record`, its links still go into the recording."""
        self._set(antenna, Outcome.DISABLED, record)

    def enable(self, antenna: int) -> None:
        """Take an antenna back, whichever way it was left out."""
        self._set(antenna, Outcome.USED)

    def set_inconsistent(self, inconsistent: Bools) -> None:
        """Leave out just these [antennas] as inconsistent. The operator's word stands above this."""
        changed = (inconsistent != self.inconsistent) & (self.outcome != Outcome.DISABLED)
        for antenna in np.flatnonzero(changed).tolist():
            self._set(antenna, Outcome.INCONSISTENT if inconsistent[antenna] else Outcome.USED)

    def for_locating(self, links: Links) -> Links:
        """`links` with those of the excluded antennas rejected. The argument stays as it is."""
        return _rejecting(links, self.outcome) if self._any else links

    def for_recording(self, links: Links) -> Links:
        """The same, but sparing the antennas that were disabled with `record`."""
        return _rejecting(links, self.outcome * ~self._recorded) if self._any else links

    def _set(self, antenna: int, outcome: Outcome, record: bool = False) -> None:
        if outcome != self.outcome[antenna]:
            level = logging.WARNING if outcome == Outcome.INCONSISTENT else logging.INFO
            log.log(level, "antenna %r is %s", self._ids[antenna], REASONS.get(outcome, "taken back"))
        self.outcome[antenna], self._recorded[antenna] = outcome, record
        self._any = bool(self.outcome.any())
        self._on_change(self.outcome.copy(), self._recorded.copy())


def _rejecting(links: Links, outcome: Ints) -> Links:
    # Padding and unknown antennas borrow a neighbour's outcome here, and are named for what they are later.
    rejected = outcome.take(links.antenna, mode="clip")
    if links.rejected is not None:
        rejected = np.where(rejected != 0, rejected, links.rejected)
    return replace(links, rejected=rejected)
