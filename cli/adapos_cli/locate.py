"""`adapos locate`: a recording's fixes as a CSV file."""

import csv
import io
import math
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from adapos_cli.arguments import Force, ModelPath, RecordingPath, load_known

if TYPE_CHECKING:
    from adapos import Locator, Recording

_COLUMNS = ("x", "y", "radius95", "status", "frame", "antennas_used", "time_s", "device")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def locate(
    model: ModelPath,
    recording: RecordingPath,
    out: Annotated[Path | None, Option(metavar="FILE.csv", help="[default: standard output]")] = None,
    force: Force = False,
) -> None:
    """Locate each snapshot of a recording: one CSV row each, in input order."""
    from adapos import Locator
    from adapos.files import check_replaceable, replacing

    if out is not None:
        check_replaceable(out, ",".join(_COLUMNS).encode(), force=force, inputs=[model, recording])
    locator = Locator(model)
    table = _table(locator, load_known(recording, locator.site, labels=False))
    if out is None:
        sys.stdout.buffer.write(table)
        return
    with replacing(out) as file:
        file.write(table)


def _table(locator: "Locator", recording: "Recording") -> bytes:
    from adapos.fix import STATUSES
    from adapos.links import Outcome

    fixes, count = locator.locate_recording(recording), len(recording)
    times_s = [math.nan] * count if recording.time_s is None else recording.time_s.tolist()
    devices = [""] * count if recording.device is None else recording.device.tolist()
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    writer.writerows(
        zip(
            *(map(_number, column) for column in (*fixes.position.T, fixes.radius95)),
            (STATUSES[status] for status in fixes.status),
            [locator.info.frame] * count,
            (fixes.outcome == Outcome.USED).sum(1),
            map(_number, times_s),
            map(_inert, devices),
            strict=True,
        )
    )
    return text.getvalue().encode(errors="replace")


def _number(value: float) -> str:
    return str(value) if math.isfinite(value) else ""


def _inert(name: str) -> str:
    """Devices name themselves, and a spreadsheet would run some names as formulas."""
    return f"'{name}" if name.startswith(_FORMULA_STARTS) else name
