"""What the server remembers of each device. The device that was heard from longest ago makes room."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import inf

import numpy as np

from adapos.arrays import Bools, Complexes, Ints
from adapos.fix import Fix
from adapos_service.fleet.tracking import Tracker

_FROZEN_AFTER_REPEATS = 4  # the same values five times running


@dataclass(slots=True)
class Sighting:
    """An answer, with whose it is and when."""

    device: str | None
    time_s: float | None  # as the request gave it
    received_s: float  # Unix time on the server
    fix: Fix


@dataclass(slots=True)
class Device:
    """One device's state."""

    slot: int  # its row in `Devices.in_range`
    fingerprints: Ints  # [antennas] of the last values from each antenna
    repeats: Ints | None = None  # [antennas] how often those came again; None while all are 0
    time_s: float = -inf  # of the snapshot before
    tracker: Tracker | None = None
    latest: Sighting | None = None

    def find_frozen(self, time_s: float, fingerprints: Ints, sent: Bools) -> Bools | None:
        """[antennas] those that keep sending the same values while time advances. None if none repeats."""
        advanced, self.time_s = time_s > self.time_s, time_s
        same = fingerprints == self.fingerprints
        np.copyto(self.fingerprints, fingerprints, where=sent)
        if self.repeats is None:
            if not np.count_nonzero(same):
                return None
            self.repeats = np.zeros(len(same), np.int64)
        self.repeats[sent & ~same] = 0
        self.repeats += same & advanced
        frozen: Bools = same & (self.repeats >= _FROZEN_AFTER_REPEATS)
        if not self.repeats.any():
            self.repeats = None
        return frozen

    def follow(self, sighting: Sighting, metre: float, floor: float) -> None:
        """Take an answer into the track, and give the answer its track. `Tracker` explains the numbers."""
        fix, time_s = sighting.fix, sighting.time_s
        if time_s is not None:
            if fix.position is not None and fix.status != "unreliable":
                if self.tracker is None:
                    self.tracker = Tracker(time_s, fix.position, metre, floor)
                else:
                    self.tracker.update(time_s, fix.position, floor)
            if self.tracker is not None:
                fix.track = self.tracker.at(time_s)
                if fix.track is not None and time_s < self.tracker.time_s:
                    return  # late, so not the latest
        self.latest = sighting


class Devices:
    """At most `most` devices, by id. Snapshots that name no device share the slot `ANONYMOUS`."""

    ANONYMOUS = 0

    def __init__(self, antennas: int, most: int) -> None:
        self._antennas = antennas
        self._most = most
        self._by_id: OrderedDict[str, Device] = OrderedDict()
        self.in_range: Bools = np.zeros((1 + most, antennas), bool)  # [slots, antennas] last heard clearly
        self.forgotten = 0

    def __len__(self) -> int:
        return len(self._by_id)

    def __getitem__(self, name: str) -> Device:
        """The device of this id, which is new if it was not known."""
        if (device := self._by_id.get(name)) is not None:
            self._by_id.move_to_end(name)
            return device
        slot = 1 + len(self._by_id)
        if slot > self._most:
            slot = self._by_id.popitem(last=False)[1].slot
            self.in_range[slot] = False
            self.forgotten += 1
        # No link's fingerprint is 0, which marks an absent one, and in practice none is 1.
        device = self._by_id[name] = Device(slot, np.ones(self._antennas, np.uint64))
        return device

    def latest(self, last: int | None = None) -> list[Sighting]:
        """The latest answer of each device, or of the `last` that were heard, with the newest at the end."""
        newest = islice(reversed(self._by_id.values()), min(last or self._most, self._most))
        return [device.latest for device in newest if device.latest][::-1]


_MIXERS = np.random.default_rng(0).integers(2**63, size=2**14, dtype=np.uint64) * np.uint64(2) + np.uint64(1)


def fingerprint(values: Complexes) -> Ints:
    """[snapshots, links] a 64-bit hash of each link's bits in `values` [snapshots, links, length]."""
    words = values.view(np.uint64)
    # A product carries bits only upwards, so each imaginary part is folded onto the low half too.
    hashes: Ints = np.einsum("slt,t->sl", words ^ (words >> np.uint64(37)), _MIXERS[: words.shape[-1]])
    return hashes


def find_frozen(
    devices: Sequence[Device | None], time_s: Sequence[float | None], fingerprints: Ints
) -> Bools:
    """[snapshots, antennas] the frozen links, from `fingerprints` [snapshots, antennas], 0 where absent."""
    sent = fingerprints != 0
    frozen = np.zeros(sent.shape, bool)
    for row, (device, now_s) in enumerate(zip(devices, time_s, strict=True)):
        if device is None or now_s is None:
            continue
        if (found := device.find_frozen(now_s, fingerprints[row], sent[row])) is not None:
            frozen[row] = found
    return frozen
