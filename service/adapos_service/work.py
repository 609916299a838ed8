"""What every route hands to the pipeline, what it gets back, and what the monitor is told."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from adapos.arrays import Bools, Floats, Ints
from adapos.fix import Fix, Fixes
from adapos.links import Links

MOST_IN_A_BATCH = 256  # snapshots


@dataclass(slots=True)
class Work:
    """Snapshots from one request, with who sent each and when."""

    links: Links
    device: Sequence[str | None]  # [snapshots]
    time_s: Sequence[float | None]  # [snapshots] finite
    describe: bool = True  # false if the answer needs only arrays, which are cheaper than a `Fix` each

    def __getitem__(self, rows: slice) -> "Work":
        return Work(self.links[rows], self.device[rows], self.time_s[rows], self.describe)


def copy_of(links: Links, row: int) -> Links:
    """One snapshot to keep. A slice would keep its whole request alive."""
    rows = slice(row, row + 1)
    delay_s = None if links.delay_s is None else links.delay_s[rows].copy()
    rejected = None if links.rejected is None else links.rejected[rows].copy()
    return Links(links.values[rows].copy(), links.antenna[rows].copy(), links.domain, delay_s, rejected)


@dataclass(slots=True)
class Answer:
    """One `Work`'s share of the batch that it ran in."""

    batch: Fixes
    rows: slice
    fixes: list[Fix]  # those rows with their tracks; may be empty if none was asked for and none has a device
    model: str | None


class Observed(NamedTuple):
    """What a batch tells about the site, with the antennas in the site's order."""

    outcome: Ints  # [snapshots, antennas]
    power: Floats  # [snapshots, antennas]
    even: Bools  # [snapshots, antennas] no signal stands out of the link's noise
    slot: Ints  # [snapshots] the device's row in `Devices.in_range`
    status: Ints  # [snapshots]
    radius95: Floats  # [snapshots]
    position_m: Floats  # [snapshots, 2] NaN without a fix in the site's frame

    @classmethod
    def blank(cls, snapshots: int, antennas: int) -> "Observed":
        links = snapshots, antennas
        return cls(
            np.zeros(links, np.int8),
            np.zeros(links),
            np.zeros(links, bool),
            np.zeros(snapshots, int),
            np.zeros(snapshots, int),
            np.zeros(snapshots, np.float32),
            np.zeros((snapshots, 2), np.float32),
        )
