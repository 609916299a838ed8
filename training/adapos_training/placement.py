"""What a teacher finds out about a recording, before any network is trained."""

from dataclasses import dataclass, field

from adapos.arrays import Floats
from adapos.model_file import Frame, Source


@dataclass(frozen=True, kw_only=True)
class Placement:
    frame: Frame
    learned_from: tuple[Source, ...]
    places: Floats | None = None  # [snapshots, 2] NaN where unplaced; None if the objective needs none
    surveyed: bool = False  # the places are labels, and not estimates
    error: float = 0.0  # how far the places may be off: one deviation along one axis, in the frame's units
    checks: dict[str, float] = field(default_factory=dict)
