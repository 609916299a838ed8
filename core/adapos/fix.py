"""Answers: `Fix` for one snapshot, with the fields of the HTTP answer, and `Fixes` for a batch."""

from dataclasses import dataclass
from itertools import compress
from typing import Literal, Self, get_args

import numpy as np

from adapos.arrays import Floats, Ints
from adapos.links import REASONS, Outcome
from adapos.model_file import Frame
from adapos.site import Site

Status = Literal["ok", "degraded", "unreliable", "no_fix"]
STATUSES: tuple[Status, ...] = get_args(Status)
OK, DEGRADED, UNRELIABLE, NO_FIX = range(len(STATUSES))


@dataclass(slots=True)
class Position:
    """Where one snapshot alone puts the device, in the units of `frame`."""

    x: float
    y: float
    frame: Frame
    radius95: float  # holds the true position 95% of the time
    covariance: list[list[float]]  # [2, 2]


@dataclass(slots=True)
class Track:
    """A device's filtered position, and its velocity in the frame's units a second."""

    x: float
    y: float
    vx: float
    vy: float
    radius95: float


@dataclass(slots=True)
class AntennaUse:
    """The antennas' ids, by what became of their links."""

    used: list[str]
    missing: list[str]
    rejected: dict[str, str]  # the reason, by id


@dataclass(slots=True)
class Fix:
    """`position` is None for `no_fix`. `track` comes only from a server that is told device and time."""

    status: Status
    position: Position | None
    track: Track | None
    antennas: AntennaUse
    model: str | None


@dataclass(frozen=True, slots=True)
class Fixes:
    """The answers for a batch, in the units of the model's frame. A snapshot with no fix has NaN."""

    position: Floats  # [snapshots, 2]
    covariance: Floats  # [snapshots, 2, 2]
    radius95: Floats  # [snapshots]
    status: Ints  # [snapshots] index in `STATUSES`
    outcome: Ints  # [snapshots, links] `Outcome` of each slot
    suspicion: (
        Floats  # [snapshots, links] above a half if it seems to disagree with the others; NaN if unused
    )

    @classmethod
    def none(cls, outcome: Ints) -> Self:
        """No fix for any snapshot."""
        count = len(outcome)
        position, covariance, radius95, suspicion = (
            np.full(shape, np.nan, np.float32) for shape in ((count, 2), (count, 2, 2), count, outcome.shape)
        )
        return cls(position, covariance, radius95, np.full(count, NO_FIX), outcome, suspicion)

    def describe(self, site: Site, by_antenna: Ints, frame: Frame, model: str | None) -> list[Fix]:
        """A `Fix` for each snapshot. `by_antenna` [snapshots, antennas] is `outcome` in the site's order."""
        ids = site.ids
        rows = zip(
            self.status.tolist(),
            self.position.tolist(),
            self.radius95.tolist(),
            self.covariance.tolist(),
            (by_antenna == Outcome.USED).tolist(),
            (by_antenna == Outcome.MISSING).tolist(),
            strict=True,
        )
        fixes = [
            Fix(
                STATUSES[status],
                None if status == NO_FIX else Position(x, y, frame, radius95, covariance),
                None,
                AntennaUse(list(compress(ids, used)), list(compress(ids, missing)), {}),
                model,
            )
            for status, (x, y), radius95, covariance, used, missing in rows
        ]
        for row, column in zip(*np.nonzero(by_antenna > Outcome.MISSING), strict=True):
            fixes[row].antennas.rejected[ids[column]] = REASONS[by_antenna[row, column]]
        return fixes
