"""How good the fixes are. More `unreliable` ones or wider radii, with the same antennas, mean drift."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adapos.arrays import Floats, Ints
from adapos.fix import STATUSES, UNRELIABLE
from adapos.links import Outcome
from adapos_service.work import Observed

_RECENT_SNAPSHOTS = 1024
_RATE_WINDOW_S = 5


class Distribution:
    """A histogram that takes a whole array at once. `counts` has one more bin than `edges`, for the rest."""

    def __init__(self, edges: Sequence[float]) -> None:
        self.edges = np.array(edges, np.float64)
        self.counts = np.zeros(len(edges) + 1, np.int64)
        self.sum = 0.0

    def observe(self, values: Floats | Ints) -> None:
        self.counts += np.bincount(self.edges.searchsorted(values), minlength=len(self.counts))
        self.sum += float(values.sum())


@dataclass(slots=True)
class Recent:
    """The rate over the last 5 s, and the quality of the last 1,024 snapshots."""

    snapshots_per_s: float
    unreliable: float | None  # share of the snapshots
    radius95_median: float | None
    radius95_p90: float | None


class Quality:
    """Totals since the start, for the metrics, and a short memory, for `/v1/antennas`."""

    def __init__(self) -> None:
        self.by_status = np.zeros(len(STATUSES), np.int64)
        self.radius95 = Distribution([0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10, 20, 50])
        self.antennas_used = Distribution([0, 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128])
        self.batch_sizes = Distribution([1, 2, 4, 8, 16, 32, 64, 128, 256])
        self._snapshots = 0
        self._recent_status = np.zeros(_RECENT_SNAPSHOTS, np.int8)  # rings
        self._recent_radius95 = np.full(_RECENT_SNAPSHOTS, np.nan)
        self._by_second: deque[list[int]] = deque(maxlen=_RATE_WINDOW_S + 1)  # [second, snapshots]

    def observe(self, fixes: Observed, clock_s: float) -> None:
        """Take in a batch."""
        count = len(fixes.status)
        self.by_status += np.bincount(fixes.status, minlength=len(STATUSES))
        self.radius95.observe(fixes.radius95[np.isfinite(fixes.radius95)])
        self.antennas_used.observe((fixes.outcome == Outcome.USED).sum(1))
        ring = np.arange(self._snapshots, self._snapshots + count) % _RECENT_SNAPSHOTS
        self._recent_status[ring], self._recent_radius95[ring] = fixes.status, fixes.radius95
        self._snapshots += count
        if not self._by_second or self._by_second[-1][0] != int(clock_s):
            self._by_second.append([int(clock_s), 0])
        self._by_second[-1][1] += count

    def recent(self, clock_s: float) -> Recent:
        in_window = sum(count for second, count in self._by_second if second >= int(clock_s) - _RATE_WINDOW_S)
        status = self._recent_status[: self._snapshots]
        radius95 = self._recent_radius95[np.isfinite(self._recent_radius95)]
        median, p90 = np.quantile(radius95, [0.5, 0.9]).tolist() if radius95.size else (None, None)
        unreliable = float(np.mean(status == UNRELIABLE)) if status.size else None
        return Recent(in_window / (_RATE_WINDOW_S + clock_s % 1), unreliable, median, p90)
