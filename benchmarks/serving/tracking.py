"""How much a server's tracks cut the error of its fixes, on a labelled drive with some of the antennas.

python -m benchmarks.serving.tracking MODEL RECORDING --antennas 3
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from adapos import Client, Recording
from adapos.arrays import Bools
from adapos_cli.replay import post
from benchmarks.serving.contenders import adapos


def main(
    model: Path,
    recording: Path,
    antennas: Annotated[int, typer.Option(min=1, help="How many work.")] = 3,
    drives: Annotated[int, typer.Option(min=1, help="Replays, each with other random antennas.")] = 20,
) -> None:
    """Print a Markdown table: with the same antennas for a whole drive, and with others in each snapshot."""
    rng = np.random.default_rng(0)
    with adapos(model.resolve()) as server, Client(server.url) as client:
        drive = Recording.load(recording, client.site)
        if drive.time_s is None or not drive.labelled.all() or client.model()["frame"] != "site":
            raise typer.BadParameter("this needs time_s, labels, and a model in the site's frame")
        drive = drive[np.argsort(drive.time_s, kind="stable")]
        print(
            "| Antennas | Fix error, m | Track error, m | Cut | Within the track's radius95 |\n"
            + "|---" * 5
            + "|"
        )
        for name, draws in (("the same", 1), ("others in each snapshot", len(drive))):
            keeps = rng.random((drives, draws, len(drive.site.ids))).argsort() < antennas
            rows = [
                row
                for number, keep in enumerate(keeps)
                for row in _errors(client, drive, keep, f"{name} {number}")
            ]
            alone_m, tracked_m, held = np.mean(rows, 0)
            figures = f"{alone_m:.2f} | {tracked_m:.2f} | {1 - tracked_m / alone_m:.0%} | {held:.0%}"
            print(f"| {antennas}, {name} | {figures} |")


def _errors(client: Client, drive: Recording, keep: Bools, name: str) -> list[tuple[float, float, bool]]:
    """For each fix: its error, the track's (its own, where there is none), and whether the radius holds."""
    assert drive.position_m is not None
    own = None if drive.device is None else np.strings.add(drive.device, name)
    fixes = post(client, replace(drive, mask=drive.mask & keep, device=own), name)
    rows = []
    for fix, (x, y) in zip(fixes, drive.position_m, strict=True):
        if fix.position:
            best = fix.track or fix.position
            tracked_m = np.hypot(best.x - x, best.y - y)
            rows.append(
                (np.hypot(fix.position.x - x, fix.position.y - y), tracked_m, tracked_m <= best.radius95)
            )
    return rows


if __name__ == "__main__":
    typer.run(main)
