"""How a server copes when cables are swapped, or a radio's delay steps, in the middle of a labelled drive.

python -m benchmarks.serving.lying MODEL RECORDING
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import typer

from adapos import Client, Fix, Locator, Recording
from adapos.arrays import Bools, Floats
from adapos_cli.replay import post
from benchmarks.hardships import delayed
from benchmarks.serving.contenders import adapos

_STEP_S = 30e-9
_SPELL = 700  # snapshots
_A_REQUEST = 10
_COLUMNS = (
    "Fault",
    "Named after",
    "Until then: reported as good",
    "and beyond radius95",
    "Error then, m",
    "In an outage, m",
    "Others named",
    "Back after",
)


def main(model: Path, recording: Path, faults: int = 3) -> None:
    """Print a Markdown table, with so many random `faults` of each kind. Counts are in snapshots."""
    rng, locator = np.random.default_rng(0), Locator(model)
    site = locator.site
    drive = Recording.load(recording, site)
    if drive.time_s is None or not drive.labelled.all() or locator.info.frame != "site":
        raise typer.BadParameter("this needs time_s, labels, and a model in the site's frame")
    drive = replace(drive[np.argsort(drive.time_s, kind="stable")], time_s=None)
    with adapos(model.resolve()) as server, Client(server.url) as client:
        print(f"On the clean drive, {_named(_post(client, drive), drive).mean():.2%} of links are named.\n")
        print(f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|")
        for number in range(2 * faults):
            rows = (rng.integers(len(drive)) + np.arange(2 * _SPELL)) % len(drive)
            during, after = drive[rows[:_SPELL]], drive[rows[_SPELL:]]
            order = np.arange(len(site.ids))
            if number < faults:
                pair = rng.choice(order, 2, replace=False)
                order[pair], lying = pair[::-1], np.isin(order, pair)
                name = "swap " + " and ".join(site.ids[index] for index in pair)
                faulty = replace(during, values=during.values[:, order], mask=during.mask[:, order])
            else:
                lying = site.array_of == (array := rng.integers(len(site.array_names)))
                name = f"{_STEP_S * 1e9:g} ns on {site.array_names[array]}"
                faulty = replace(during, values=delayed(during, _STEP_S * lying))
            outage = locator.locate_recording(during, np.broadcast_to(~lying, during.mask.shape))
            cells = _during(_post(client, faulty), faulty, lying, outage.position)
            still = np.flatnonzero(_named(_post(client, after), after).any(1))
            back = "" if not still.size else "never" if still[-1] == _SPELL - 1 else str(still[-1] + 1)
            print(f"| {' | '.join([name, *cells, back])} |")


def _during(fixes: list[Fix], faulty: Recording, lying: Bools, outage_m: Floats) -> list[str]:
    assert faulty.position_m is not None
    named = _named(fixes, faulty)
    found = np.flatnonzero(named[:, lying].all(1))
    start = int(found[0]) if found.size else len(fixes)
    x, y, radius95 = np.array(
        [(at.x, at.y, at.radius95) if (at := fix.position) else (np.nan,) * 3 for fix in fixes]
    ).T
    error_m, outage_error_m = (
        np.linalg.norm(at - faulty.position_m, axis=1) for at in (np.c_[x, y], outage_m)
    )
    good = np.array([fix.status in ("ok", "degraded") for fix in fixes])[:start]
    then = slice(start if found.size else 0, None)
    return [
        str(start) if found.size else "never",
        f"{good.mean():.0%}",
        f"{(good & (error_m > radius95)[:start]).mean():.0%}",
        f"{np.nanmean(error_m[then]):.2f}",
        f"{np.nanmean(outage_error_m[then]):.2f}",
        str(named[:, ~lying].any(0).sum()),
    ]


def _post(client: Client, drive: Recording) -> list[Fix]:
    starts = range(0, len(drive), _A_REQUEST)
    return [fix for start in starts for fix in post(client, drive[start : start + _A_REQUEST], "")]


def _named(fixes: list[Fix], drive: Recording) -> Bools:
    """[snapshots, antennas]"""
    ids = drive.site.ids
    return np.array([[fix.antennas.rejected.get(name) == "inconsistent" for name in ids] for fix in fixes])


if __name__ == "__main__":
    typer.run(main)
