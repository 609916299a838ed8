"""Each antenna's health, kept in arrays so that a batch costs the same few operations for any site.

An antenna is down when it stays unheard although it should have been heard. Silence alone is no evidence,
because the site may be idle or the devices out of range. A snapshot counts against an antenna if its link
is broken, or if the link is absent or silent while one of these holds:

- the antenna heard this device clearly the last time that it heard it at all;
- another antenna of its array hears the device clearly;
- it is the antenna nearest to the device;
- it has never been heard.

Nothing counts against a disabled antenna. A link that is left out only because the model does not know its
antenna, or finds it inconsistent, shows that the antenna is up.
"""

from dataclasses import dataclass
from math import exp, isnan
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from adapos.arrays import Bools, Floats, Ints
from adapos.fix import UNRELIABLE
from adapos.links import REASONS, Outcome
from adapos.site import Site
from adapos_service.work import Observed

_DOWN_AFTER_S = 4.0
_STRIKES_OVER_TIME = 3  # enough if they span that time
_STRIKES_AT_ONCE = 20  # enough even if the site then falls idle
_RECENT_S = 10.0  # the time constant of availability and level
_FAINT = 1e-3  # of the power of the snapshot's strongest link
_EXCLUDED: dict[int, Literal["disabled", "inconsistent"]] = {
    Outcome.DISABLED: "disabled",
    Outcome.INCONSISTENT: "inconsistent",
}


@dataclass(slots=True)
class Health:
    """The recent state of an antenna, or of an array's antennas together."""

    id: str
    up: bool  # false during an outage; an array is up while any of its antennas is
    down_since_s: float | None  # Unix time
    availability: float | None  # the share of recent snapshots in which it gave a usable link
    last_seen_s: float | None  # Unix time of its last usable link
    level_db: float | None  # recent mean of 10 log10 mean(|h|^2), in the units that the radio sends
    used: int  # links since the server started, as are the next two
    missing: int
    rejected: dict[str, int]  # by reason


@dataclass(slots=True)
class AntennaHealth(Health):
    """An antenna's health, and the array that it belongs to. One that stands alone is its own array."""

    array: str
    in_model: bool  # false if there is no model, or if it does not know this antenna and so does not use it
    excluded: Literal["disabled", "inconsistent"] | None  # why its links are left out; that is no outage
    recorded_while_disabled: bool


class Antennas:
    """The health of a site's antennas. `clock_s` arguments are monotonic, and `unix_s` is for display."""

    def __init__(self, site: Site, in_range: Bools) -> None:
        count = len(site.ids)
        self._site = site
        self._in_range = in_range  # [device slots, antennas]
        self._arrays = [site.array_names[array] for array in site.array_of]
        self._first_bin = np.arange(count) * len(Outcome)
        self._links = np.zeros((count, len(Outcome)), np.int64)
        self._last_seen_unix_s = np.zeros(count)
        self._clock_s = self._recent_snapshots = 0.0
        self._recent_used, self._recent_db = np.zeros(count), np.zeros(count)  # sums that decay
        self._strikes = np.zeros(count, np.int64)  # since it was last heard
        self._first_strike_s, self._last_strike_s = np.zeros(count), np.zeros(count)
        self._excluded: Ints = np.zeros(count, np.int8)
        self._recorded: Bools = np.zeros(count, bool)

    def exclude(self, outcome: Ints, recorded: Bools) -> None:
        """The `Outcome` [antennas] that leaves each one out, or 0, and which are `recorded` all the same."""
        self._excluded, self._recorded = outcome, recorded
        self._strikes[outcome == Outcome.DISABLED] = 0

    def observe(self, heard: Observed, clock_s: float, unix_s: float) -> None:
        """Take in a batch."""
        bins = np.bincount((heard.outcome + self._first_bin).ravel(), minlength=self._links.size)
        counts = bins.reshape(self._links.shape)
        self._links += counts
        used = (heard.outcome == Outcome.USED) | (heard.outcome == Outcome.UNKNOWN)
        times_used = counts[:, Outcome.USED] + counts[:, Outcome.UNKNOWN]
        seen = times_used > 0
        self._last_seen_unix_s[seen] = unix_s
        self._strikes[seen] = 0

        # The floor keeps a last level through any idle time.
        kept, self._clock_s = exp(max(-5.0, (self._clock_s - clock_s) / _RECENT_S)), clock_s
        power = np.where(used, heard.power, 0.0)
        level_db = 10 * np.log10(power + ~used)
        self._recent_snapshots = kept * self._recent_snapshots + len(used)
        self._recent_used = kept * self._recent_used + times_used
        self._recent_db = kept * self._recent_db + level_db.sum(0)

        clear = (power > _FAINT * power.max(1, keepdims=True)) & ~heard.even
        cells = heard.slot[:, None] * used.shape[1] + np.arange(used.shape[1])
        self._in_range.put(cells[used], clear[used])
        if not used[-1].all():
            alive = used | ((heard.outcome == self._excluded) & (heard.power > 0))
            self._strikes[alive.any(0)] = 0
            heard_later = np.logical_or.accumulate(alive[::-1])[::-1]
            strikes = (self._evidence(heard, clear) & ~heard_later).sum(0)
            strikes[self._excluded == Outcome.DISABLED] = 0
            self._first_strike_s[self._strikes == 0] = clock_s
            self._last_strike_s[strikes > 0] = clock_s
            self._strikes += strikes

    def expected(self, clock_s: float) -> Bools:
        """[antennas] those that are neither down nor disabled."""
        expected: Bools = ~self._down(clock_s) & (self._excluded != Outcome.DISABLED)
        return expected

    def report(
        self, clock_s: float, unix_s: float, in_model: Bools
    ) -> tuple[list[AntennaHealth], list[Health]]:
        """The health of each antenna, and of each array."""
        down_since_s = np.where(self._down(clock_s), self._first_strike_s + unix_s - clock_s, np.nan)
        ids = self._site.ids
        antennas = map(
            AntennaHealth,
            ids,
            *self._summary(np.arange(len(ids)), down_since_s),
            self._arrays,
            in_model.tolist(),
            map(_EXCLUDED.get, self._excluded.tolist()),
            self._recorded.tolist(),
        )
        number = {name: index for index, name in enumerate(dict.fromkeys(self._arrays))}
        arrays = map(Health, number, *self._summary(np.array([*map(number.get, self._arrays)]), down_since_s))
        return list(antennas), list(arrays)

    def _down(self, clock_s: float) -> Bools:
        lasting = (self._strikes >= _STRIKES_OVER_TIME) & (
            self._last_strike_s - self._first_strike_s >= _DOWN_AFTER_S
        )
        sudden = (self._strikes >= _STRIKES_AT_ONCE) & (clock_s - self._first_strike_s >= _DOWN_AFTER_S)
        down: Bools = lasting | sudden
        return down

    def _evidence(self, heard: Observed, clear: Bools) -> Bools:
        """[snapshots, antennas] true where an unused link counts against its antenna."""
        site = self._site
        expected = self._in_range[heard.slot] | (self._last_seen_unix_s == 0)
        rows, columns = clear.nonzero()
        array_hears = np.zeros((len(clear), len(site.array_names)), bool)
        array_hears[rows, site.array_of[columns]] = True
        expected |= array_hears[:, site.array_of]
        distance_m2 = np.square(heard.position_m[:, None] - site.positions_m[:, :2]).sum(2)
        nearest = distance_m2 == distance_m2.min(1, keepdims=True)  # none, with a NaN among them
        expected |= nearest & (heard.status[:, None] < UNRELIABLE)
        absent = (heard.outcome == Outcome.MISSING) | (heard.outcome == Outcome.SILENT)
        evidence: Bools = expected | ~absent
        return evidence

    def _summary(self, group: Ints, down_since_s: Floats) -> list[list[Any]]:
        """The fields of `Health` after `id`, each with a value for every `group` [antennas]."""
        order, members = np.argsort(group), np.bincount(group)

        def over(combine: np.ufunc, by_antenna: NDArray[Any]) -> NDArray[Any]:
            return combine.reduceat(by_antenna[order], members.cumsum() - members)

        since_s, seen_s = over(np.maximum, down_since_s), over(np.maximum, self._last_seen_unix_s)
        used, links = over(np.add, self._recent_used), over(np.add, self._links)
        return [
            np.isnan(since_s).tolist(),
            _or_none(since_s),
            _or_none(np.minimum(1.0, used / members / (self._recent_snapshots or np.nan))),
            _or_none(np.where(seen_s > 0, seen_s, np.nan)),
            _or_none(over(np.add, self._recent_db) / np.where(used > 1e-100, used, np.nan)),
            links[:, Outcome.USED].tolist(),
            links[:, Outcome.MISSING].tolist(),
            [dict(zip(REASONS.values(), row, strict=True)) for row in links[:, list(REASONS)].tolist()],
        ]


def _or_none(values: Floats) -> list[float | None]:
    return [None if isnan(value) else value for value in values.tolist()]
