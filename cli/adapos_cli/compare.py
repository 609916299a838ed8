"""`adapos compare`: which of two models suits a recording better, and whether one can replace the other."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from adapos_cli.arguments import AsJson, load_known

if TYPE_CHECKING:
    from adapos import Locator, Recording, Site
    from adapos.scoring import Comparison

_LENGTH, _SHARE = "{:.3f}", "{:.1%}"
_ROWS = {
    "unreliable": ("unreliable fixes", _SHARE),
    "no_fix": ("no fix", _SHARE),
    "radius95": ("median radius95", _LENGTH),
    "roughness": ("roughness along tracks", _LENGTH),
    "halves_apart": ("halves of the antennas apart", _LENGTH),
    "mean_error_m": ("mean error against labels (m)", _LENGTH),
}


def compare(
    old: Annotated[Path, Argument(metavar="OLD.onnx", help="The model that is served.")],
    new: Annotated[Path, Argument(metavar="NEW.onnx", help="The one that may replace it.")],
    recording: Annotated[
        Path, Argument(metavar="RECORDING", help="An .npz file, or a folder of them. It needs no labels.")
    ],
    site: Annotated[
        Path | None, Option(help="The server's --site, if it has one: it decides which swaps are accepted.")
    ] = None,
    snapshots: Annotated[int, Option(min=1, help="Use at most so many, in stretches from all over.")] = 5000,
    as_json: AsJson = False,
) -> None:
    """Compare two models on a recording, with or without labels, and say whether a server would swap them."""
    from adapos import Locator, Recording, Site, scoring

    before, after = Locator(old), Locator(new)
    for_old = for_new = load_known(recording, before.site, old.name)
    if after.site != before.site:
        for_new = load_known(recording, after.site, new.name)
    comparison = scoring.compare(before, after, for_old, for_new, most_snapshots=snapshots)
    served, answered, described = before, for_old, Site.load(site) if site else None
    if described:
        served = Locator(old, site=described)
        answered = Recording.load(recording, served.site, labels=False, skip_unknown=True)
    refusal = _refusal(served, answered, new, described)
    if as_json:
        about = {"models": {"old": before.id, "new": after.id}, "frame": before.info.frame}
        swap = {"swap_accepted": refusal is None, "swap_refusal": refusal}
        print(json.dumps(about | asdict(comparison) | swap, indent=1))
        return
    for name, path, locator in (("Old", old, before), ("New", new, after)):
        print(f"{name}: {path.name} ({locator.id}), {locator.info.frame} frame")
    print(f"Recording: {recording.resolve().name}, {comparison.snapshots:,} of {len(for_old):,} snapshots")
    print(f"Lengths are in {'metres' if before.info.frame == 'site' else 'the units of the old chart'}.")
    if "chart" in (before.info.frame, after.info.frame) and for_old.labelled.any():
        print("A chart's error is taken after an affine fit to the labels.")
    print(_text(comparison))
    print(f"Live swap: {f'refused, because {refusal}' if refusal else 'accepted'}.")


def _refusal(served: "Locator", recording: "Recording", new: Path, site: "Site | None") -> str | None:
    """Why a server that had just answered the recording would refuse `new`, if it would."""
    import numpy as np

    from adapos import InputError
    from adapos_service.pipeline import SAMPLES
    from adapos_service.swapping import ModelFile

    links = recording.links()
    rows = np.unique(np.linspace(0, len(links) - 1, SAMPLES).astype(np.int64))
    try:
        ModelFile(new, site).load_successor(served, [links[row : row + 1] for row in rows])
    except InputError as error:
        return str(error)
    return None


def _text(comparison: "Comparison") -> str:
    width = max(len(label) for label, _ in _ROWS.values())
    lines = ["", f"{'':{width}}{'old':>10}{'new':>10}"]
    for key, (label, form) in _ROWS.items():
        values = [getattr(figures, key) for figures in (comparison.old, comparison.new)]
        cells = ("-" if value is None else form.format(value) for value in values)
        lines.append(label.ljust(width) + "".join(cell.rjust(10) for cell in cells))
    lines.append("")
    if both := comparison.agreement:
        lines += [
            f"Their fixes are {both.median_apart:.3f} apart at the median, and {both.p95_apart:.3f} at 95%.",
            f"From old to new: shift ({both.shift[0]:+.3f}, {both.shift[1]:+.3f}), turn {both.turn_deg:+.1f} "
            f"degrees, scale {both.scale:.3f}{', mirrored' if both.mirrored else ''}.",
        ]
    else:
        lines.append("Too few snapshots have a fix from both to compare their coordinates.")
    lines.append(f"Same frame: {'yes' if comparison.same_frame else 'no'}.")
    lines.append(f"Better on this recording: {comparison.better}, because {comparison.because}.")
    return "\n".join(lines)
