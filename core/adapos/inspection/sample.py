"""The evenly spread snapshots on which the costlier checks run, and what a check gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from adapos.arrays import Bools, Complexes, Floats, Ints
from adapos.links import Links, Outcome
from adapos.recording import Recording
from adapos.taps import TapWindow

Kind = Literal[
    "dead", "outage", "rejected", "frozen", "noise",  # of antennas
    "window", "reversed", "order", "aligned",  # of the delays
    "conjugated", "mirrored", "uncalibrated",  # of the arrays' phases
    "short", "untimed", "gaps", "still", "fast",  # of the drive
]  # fmt: skip

_MOST_SNAPSHOTS = 1000
_MOST_VALUES = 1_000_000


@dataclass(frozen=True)
class Finding:
    kind: Kind
    message: str


@dataclass(frozen=True)
class Sample:
    """Each link on its own time axis, as it was recorded."""

    recording: Recording
    cir: Complexes  # [snapshots, antennas, taps] complex128; zeros where the link is not used
    used: Bools  # [snapshots, antennas]
    heard: Bools  # [snapshots, antennas] used, and a signal stands out of its noise

    @classmethod
    def of(cls, recording: Recording) -> Self:
        links = recording.links()
        taps = TapWindow(recording.site).prepare(Links(links.values, links.antenna, links.domain))
        used = taps.outcome == Outcome.USED
        return cls(recording, taps.cir.astype(np.complex128), used, used & ~taps.levels.even)

    @cached_property
    def power(self) -> Floats:
        """[snapshots, antennas, taps]"""
        return np.square(np.abs(self.cir))


def spread(rows: Ints, recording: Recording) -> Ints:
    """As many of `rows` as a sample may have."""
    most = int(np.clip(_MOST_VALUES // recording.values[0].size, 50, _MOST_SNAPSHOTS))
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows)), dtype=np.int64)]


def named(names: Sequence[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(map(repr, names[:8])) + more
