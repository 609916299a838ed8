"""Gathers the reports of radios that send separately into snapshots.

A report never waits for another: it is acknowledged at once, and only the one that completes a snapshot gets
the fix. A snapshot that stays incomplete is located when its time is up, and its fix goes to the stream.
"""

import asyncio
import logging
from collections import Counter, deque
from dataclasses import dataclass, field
from math import inf
from time import monotonic, time
from typing import Literal, get_args

import numpy as np

from adapos.arrays import Bools
from adapos.errors import InputError, OverloadedError
from adapos.links import Links
from adapos.site import Domain
from adapos_service.batcher import Batcher
from adapos_service.pipeline import Pipeline
from adapos_service.settings import MB, Settings
from adapos_service.work import Answer, Work

log = logging.getLogger(__name__)

Result = Literal["waiting", "complete", "late", "repeated"]
Ending = Literal["complete", "timeout", "overtaken", "drain"]
Answered = asyncio.Future[list[Answer]]

_REMEMBER_S = 2.0  # after the wait; well under the 10.24 s in which 5G's frame numbers come round
_MOST_REMEMBERED = 16384
_MOST_FOR_A_DEVICE = 256
_MOST_HELD_BYTES = 64 * MB
_BYTES_A_REPORT = 1000  # Python's objects round the samples


@dataclass(slots=True)
class Report:
    """Some links of one snapshot."""

    links: Links  # a batch of one, whose antennas are all in the site
    device: str | None
    burst: int | None
    time_s: float | None


@dataclass(slots=True, eq=False)
class _Gathering:
    """One snapshot's reports. It is remembered for a while after its end, to know late ones."""

    device: str | None
    burst: int | None
    time_s: float | None  # of its first report
    domain: Domain
    opened_s: float  # monotonic
    opened_unix_s: float
    heard: Bools  # [antennas]
    stamps_s: set[float | None] = field(default_factory=set)  # the `time_s` of all its reports
    parts: list[Links] = field(default_factory=list)
    timer: asyncio.TimerHandle | None = None  # None once it has ended

    @property
    def by_arrival(self) -> bool:
        return self.burst is None and self.time_s is None

    def precedes(self, other: "_Gathering") -> bool:
        if self.burst is not None and other.burst is not None:
            return self.burst < other.burst
        return self.time_s is not None and other.time_s is not None and self.time_s < other.time_s


class Gatherer:
    """Used only from the event loop."""

    def __init__(self, pipeline: Pipeline, batcher: Batcher, settings: Settings) -> None:
        self._pipeline, self._batcher = pipeline, batcher
        self._wait_s, self._window_s = settings.gather_wait_s, settings.gather_window_s
        self._most_open = settings.max_queue
        self._by_age: deque[_Gathering] = deque()
        self._by_device: dict[str | None, deque[_Gathering]] = {}
        self._reported_s = np.full(len(pipeline.site.ids), -inf)  # [antennas] monotonic
        self._running: set[Answered] = set()
        self._held_bytes = 0
        self._draining = False
        self.open = self.dropped = 0  # snapshots
        self.results = Counter[str](dict.fromkeys(get_args(Result), 0))
        self.endings = Counter[str](dict.fromkeys(get_args(Ending), 0))

    def add(self, report: Report) -> tuple[Result, Answered | None]:
        """What became of a report, and the snapshot's answer if the report completed it."""
        now_s, antennas = monotonic(), report.links.antenna[0]
        self._forget(now_s)
        self._reported_s[antennas] = now_s
        result: Result
        answered = None
        gathering = self._find(report)
        if gathering and gathering.heard[antennas].any():
            result = "repeated"
        elif gathering and gathering.timer is None:
            result = "late"
        else:
            answered = self._take(report, gathering, now_s)
            result = "waiting" if answered is None else "complete"
        self.results[result] += 1
        return result, answered

    def drain(self) -> None:
        """Locate all that waits, and from now on wait for nothing."""
        self._draining = True
        for gathering in self._by_age:
            self._end_unasked(gathering, "drain")

    async def finish(self) -> None:
        """Drain, and return when every snapshot has been located."""
        self.drain()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _find(self, report: Report) -> _Gathering | None:
        """The snapshot that the report belongs to, if an earlier report has begun it."""
        recent = reversed(self._by_device.get(report.device, ()))
        antennas = report.links.antenna[0]
        if report.burst is not None:
            return next((each for each in recent if each.burst == report.burst), None)
        if report.time_s is not None:
            nearest, least_s = None, self._window_s
            for each in recent:
                if each.burst is not None or each.time_s is None:
                    continue
                if (apart_s := abs(each.time_s - report.time_s)) < least_s:
                    nearest, least_s = each, apart_s
            if nearest and nearest.heard[antennas].any() and report.time_s not in nearest.stamps_s:
                return None  # no repeat, but a radio that sends more often than once a window
            return nearest
        latest = next((each for each in recent if each.by_arrival), None)
        if latest and latest.heard[antennas].any():  # the only sign that the next snapshot has begun
            self._end_unasked(latest, "overtaken")
        return latest if latest and latest.timer else None

    def _take(self, report: Report, gathering: _Gathering | None, now_s: float) -> Answered | None:
        links = report.links
        if gathering and gathering.domain != links.domain:
            raise InputError(f"domain: the other reports of this snapshot are {gathering.domain}")
        # The last quarter is kept for snapshots that have begun, since completing them is what makes room.
        if gathering is None and (self.open >= self._most_open or self._held_bytes > 0.75 * _MOST_HELD_BYTES):
            raise OverloadedError(f"overloaded: {self.open} snapshots are waiting for reports")
        if self._held_bytes > _MOST_HELD_BYTES:
            raise OverloadedError("overloaded: too many bytes are waiting for reports")
        gathering = gathering or self._begin(report, now_s)
        gathering.parts.append(links)
        gathering.stamps_s.add(report.time_s)
        gathering.heard[links.antenna[0]] = True
        self._held_bytes += _size_bytes(links)

        # Whoever has just reported is waited for, so an antenna that returns is not always too late.
        expected = self._pipeline.monitor.expected | (self._reported_s > now_s - _REMEMBER_S)
        if self._draining or not (expected & ~gathering.heard).any():
            for earlier in self._by_device[report.device]:  # first, so that the track gets them in order
                if earlier is gathering:
                    break
                if earlier.precedes(gathering):
                    self._end_unasked(earlier, "overtaken")
            return self._end(gathering, "drain" if self._draining else "complete")
        if gathering.by_arrival:  # a pause ends it, or else it would be completed by the next one's reports
            self._set_timer(gathering, min(self._window_s, gathering.opened_s + self._wait_s - now_s))
        return None

    def _begin(self, report: Report, now_s: float) -> _Gathering:
        heard = np.zeros(len(self._reported_s), bool)
        who = report.device, report.burst, report.time_s
        gathering = _Gathering(*who, report.links.domain, now_s, time(), heard)
        own = self._by_device.setdefault(report.device, deque())
        if len(own) == _MOST_FOR_A_DEVICE:
            self._end_unasked(own.popleft(), "overtaken")
        own.append(gathering)
        self._by_age.append(gathering)
        self._set_timer(gathering, self._wait_s)
        self.open += 1
        return gathering

    def _set_timer(self, gathering: _Gathering, seconds: float) -> None:
        if gathering.timer:
            gathering.timer.cancel()
        loop = asyncio.get_running_loop()
        # A timer that is due at once would be a plain callback on some event loops.
        gathering.timer = loop.call_later(max(seconds, 0.001), self._end_unasked, gathering, "timeout")

    def _end(self, gathering: _Gathering, ending: Ending) -> Answered:
        assert gathering.timer is not None
        gathering.timer.cancel()
        parts, gathering.parts, gathering.timer = gathering.parts, [], None
        self._held_bytes -= sum(map(_size_bytes, parts))
        self.open -= 1
        self.endings[ending] += 1
        time_s = gathering.opened_unix_s if gathering.time_s is None else gathering.time_s
        try:
            answered = self._batcher.submit([Work(Links.side_by_side(parts), [gathering.device], [time_s])])
        except OverloadedError as error:
            answered = asyncio.get_running_loop().create_future()
            answered.set_exception(error)
        self._running.add(answered)
        answered.add_done_callback(self._answered)
        return answered

    def _end_unasked(self, gathering: _Gathering, ending: Ending) -> None:
        if gathering.timer is not None:
            self._end(gathering, ending)

    def _answered(self, answered: Answered) -> None:
        self._running.discard(answered)
        if not answered.cancelled() and (error := answered.exception()):
            self.dropped += 1
            if not isinstance(error, OverloadedError):
                log.error("failed to locate a gathered snapshot", exc_info=error)

    def _forget(self, now_s: float) -> None:
        by_age, before_s = self._by_age, now_s - self._wait_s - _REMEMBER_S
        while by_age and (by_age[0].opened_s < before_s or len(by_age) >= _MOST_REMEMBERED):
            oldest = by_age.popleft()
            self._end_unasked(oldest, "overtaken")
            if (own := self._by_device[oldest.device])[0] is oldest:
                own.popleft()
            if not own:
                del self._by_device[oldest.device]


def _size_bytes(links: Links) -> int:
    return links.values.nbytes + _BYTES_A_REPORT
