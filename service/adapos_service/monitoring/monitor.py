"""Keeps antenna health and the quality of fixes, without a cost for each request.

Their array operations take about as long for dozens of snapshots as for one. So batches are gathered in
one table, and taken in together when it is full, four times a second, or when somebody asks.
"""

from time import monotonic, time

import numpy as np

from adapos.arrays import Bools, Ints
from adapos.site import Site
from adapos_service.monitoring.health import AntennaHealth, Antennas, Health
from adapos_service.monitoring.quality import Quality
from adapos_service.work import MOST_IN_A_BATCH, Observed

_SETTLE_EVERY_S = 0.25
_MOST_PENDING_LINKS = 2**13  # requests wait while these are taken in, so more would show in the p99


class Monitor:
    """`in_range` [device slots, antennas] is the devices' memory of which antennas hear them."""

    def __init__(self, site: Site, in_range: Bools) -> None:
        self._antennas, self._quality = Antennas(site, in_range), Quality()
        self._table = Observed.blank(
            max(MOST_IN_A_BATCH, _MOST_PENDING_LINKS // len(site.ids)), len(site.ids)
        )
        self._sizes: list[int] = []  # of the pending batches
        self._pending = 0  # snapshots
        self._first_s = self._last_s = 0.0  # when the pending batches came
        self.expected: Bools = np.ones(len(site.ids), bool)  # [antennas] neither down nor disabled

    def observe(self, batch: Observed) -> None:
        clock_s, count = monotonic(), len(batch.status)
        if clock_s - self._first_s > _SETTLE_EVERY_S or self._pending + count > len(self._table.status):
            self._settle()
        if not self._pending:
            self._first_s = clock_s
        self._last_s = clock_s
        for column, values in zip(self._table, batch, strict=True):
            column[self._pending : self._pending + count] = values
        self._pending += count
        self._sizes.append(count)

    def exclude(self, outcome: Ints, recorded: Bools) -> None:
        """Take note of the antennas that are left out from now on."""
        self._settle()
        self._antennas.exclude(outcome, recorded)
        self.expected = self._antennas.expected(monotonic())

    def health(self, in_model: Bools) -> tuple[list[AntennaHealth], list[Health]]:
        """The health of each antenna, and of each array."""
        self._settle()
        return self._antennas.report(monotonic(), time(), in_model)

    def quality(self) -> Quality:
        self._settle()
        return self._quality

    def _settle(self) -> None:
        if not self._pending:
            return
        together = Observed._make(column[: self._pending] for column in self._table)
        self._quality.batch_sizes.observe(np.array(self._sizes))
        self._pending, self._sizes = 0, []
        self._antennas.observe(together, self._last_s, time() - (monotonic() - self._last_s))
        self.expected = self._antennas.expected(monotonic())
        self._quality.observe(together, self._last_s)
