"""Answers: `Fix` for one snapshot, with the fields of the HTTP answer, and `Fixes` for a batch."""

from collections.abc import Sequence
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

_IS_USED, _IS_MISSING = (
    bytes(code == kind for code in range(256)) for kind in (Outcome.USED, Outcome.MISSING)
)
"""Tables for `bytes.translate`, which on one snapshot's outcomes is several times quicker than NumPy."""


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

    @classmethod
    def of(cls, ids: Sequence[str], outcomes: bytes) -> Self:
        """From the `Outcome` of each antenna."""
        if not any(outcomes):
            return cls(list(ids), [], {})
        used = list(compress(ids, outcomes.translate(_IS_USED)))
        missing = list(compress(ids, outcomes.translate(_IS_MISSING)))
        if len(used) + len(missing) == len(ids):
            return cls(used, missing, {})
        pairs = zip(ids, outcomes, strict=True)
        return cls(used, missing, {name: REASONS[code] for name, code in pairs if code in REASONS})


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
    suspicion: Floats  # [snapshots, links] above a half if it disagrees with the others; NaN if unused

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
        ids, outcomes = site.ids, by_antenna.astype(np.int8, copy=False).tobytes()
        rows = zip(
            self.status.tolist(),
            self.position.tolist(),
            self.radius95.tolist(),
            self.covariance.tolist(),
            range(0, len(outcomes), antennas := len(ids)),
            strict=True,
        )
        return [
            Fix(
                STATUSES[status],
                None if status == NO_FIX else Position(x, y, frame, radius95, covariance),
                None,
                AntennaUse.of(ids, outcomes[start : start + antennas]),
                model,
            )
            for status, (x, y), radius95, covariance, start in rows
        ]
