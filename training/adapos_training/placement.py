"""What a teacher finds out about a recording, before any network is trained."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from adapos.arrays import Bools, Floats
from adapos.model_file import Frame, Source


@dataclass(frozen=True, kw_only=True)
class Placement:
    frame: Frame
    chart_id: str | None = None  # of the chart that these places continue
    learned_from: tuple[Source, ...]
    places: Floats | None = None  # [snapshots, 2] NaN where unplaced; None if the objective needs none
    surveyed: bool = False  # the places are labels, and not estimates
    error: float = 0.0  # how far the places may be off: one deviation along one axis, in the frame's units
    # The device's height, if the paths mostly run straight to antennas whose positions are all known.
    sight_height_m: float | None = None
    checks: dict[str, float] = field(default_factory=dict)

    def __getitem__(self, rows: Bools) -> Self:
        return replace(self, places=None if self.places is None else self.places[rows])


def radius_of(places: Floats) -> float:
    """The RMS distance of `places` [points, 2] from their centre. NaN rows are passed over."""
    return float(np.linalg.norm(np.nanstd(places, axis=0)))
