"""Reads a recording for a model or a server that may not know all its antennas."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adapos import Recording, Site


def load_known(path: Path, site: "Site", whose: str = "the model", *, labels: bool = True) -> "Recording":
    """The links of the antennas in `site`. The others are named on standard error."""
    from adapos import Recording

    recording = Recording.load(path, site, labels=labels, skip_unknown=True)
    if recording.skipped:
        names = ", ".join(map(repr, recording.skipped))
        print(f"note: skipping the antennas that {whose} does not know: {names}", file=sys.stderr)
    return recording
