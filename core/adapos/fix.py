"""The answer for one snapshot. Its fields are those of the HTTP answer."""

from dataclasses import dataclass
from typing import Literal, get_args

from adapos.model_file import Frame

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
