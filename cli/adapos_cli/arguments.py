"""The arguments that several commands share, and the reading of RECORDING."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from adapos import Recording, Site

ModelPath = Annotated[Path, Argument(metavar="MODEL", help="An .onnx file from adapos train.")]
RecordingPath = Annotated[Path, Argument(metavar="RECORDING", help="An .npz file, or a folder of them.")]
Force = Annotated[bool, Option("--force", help="Replace a file that this command did not write.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]


def load_known(path: Path, site: "Site", whose: str = "the model", *, labels: bool = True) -> "Recording":
    """The links of the antennas in `site`. The others are named on standard error."""
    from adapos import Recording

    recording = Recording.load(path, site, labels=labels, skip_unknown=True)
    if recording.skipped:
        names = ", ".join(map(repr, recording.skipped))
        print(f"note: skipping the antennas that {whose} does not know: {names}", file=sys.stderr)
    return recording
