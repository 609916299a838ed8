"""`adapos evaluate`: a model's error on a recording with true positions."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from adapos_cli.arguments import AsJson, Force, ModelPath, load_known

_REPORT_START = b'<!doctype html><meta name="generator" content="adapos evaluate">'
_LINKS_OF_A_LARGE_SITE = 128_000
_FEWEST_SAMPLED = 300


def evaluate(
    model: ModelPath,
    recording: Annotated[
        Path, Argument(metavar="RECORDING", help="An .npz file with position_m, or a folder of them.")
    ],
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page with pictures (train extra).")
    ] = None,
    as_json: AsJson = False,
    antennas: Annotated[
        str | None,
        Option(metavar="COUNTS", help="Such as 2,4,8, all or none.  [default: all, or a few if over 32]"),
    ] = None,
    arrays: Annotated[str | None, Option(metavar="COUNTS", help="The same for whole arrays.")] = None,
    array_down: Annotated[
        bool | None, Option(help="Take each array down in turn.  [default: if there are 2 to 16]")
    ] = None,
    affine: Annotated[
        bool, Option("--affine", help="Fit a site-frame model to the truth too, as a chart always is.")
    ] = False,
    fit_once: Annotated[
        bool, Option("--fit-once", help="Make one affine fit, with all antennas, not one for each subset.")
    ] = False,
    snapshots: Annotated[
        int | None,
        Option(
            min=1, help="Score a random sample of so many.  [default: all, or a sample if over 32 antennas]"
        ),
    ] = None,
    seed: Annotated[int, Option(min=0, help="Picks the subsets.")] = 0,
    force: Force = False,
) -> None:
    """Measure a model's error for each count of antennas and arrays, and with each array down."""
    from adapos import Locator
    from adapos.files import check_replaceable, replacing
    from adapos.scoring import score
    from adapos.scoring.subsets import EVERY_COUNT_UP_TO
    from adapos_cli.evaluation_tables import tables

    if report is not None:
        from adapos_training.report import render_report

        check_replaceable(report, _REPORT_START, force=force, inputs=[model, recording])
    locator = Locator(model)
    site = locator.site
    if snapshots is None and len(site.ids) > EVERY_COUNT_UP_TO:
        snapshots = max(_FEWEST_SAMPLED, _LINKS_OF_A_LARGE_SITE // len(site.ids))
    recorded = load_known(recording, site)
    evaluation = score(
        locator.locate_recording,
        recorded,
        affine=affine or fit_once or locator.info.frame == "chart",
        fit_once=fit_once,
        seed=seed,
        antenna_counts=_counts("--antennas", antennas, len(site.ids)),
        array_counts=_counts("--arrays", arrays, len(site.array_names)),
        array_down=array_down,
        most_snapshots=snapshots,
        progress=True,
    )

    facts = {
        "Model": f"{model.name} ({locator.id}), {locator.info.frame} frame",
        "Recording": f"{recording.resolve().name}, {evaluation.whole.figures.snapshots:,} of "
        f"{len(recorded):,} snapshots scored",
        "Antennas": str(len(site.ids)),
        "Seed": str(seed),
    }
    if as_json:
        about = {"model": locator.id, "frame": locator.info.frame, "recorded_snapshots": len(recorded)}
        print(json.dumps(about | evaluation.as_dict(), indent=1))
    else:
        print(tables(evaluation, site, facts))
    if report is not None:
        with replacing(report) as file:
            file.write(render_report(evaluation, site, facts).encode(errors="replace"))


def _counts(option: str, text: str | None, total: int) -> list[int] | None:
    from adapos.errors import InputError

    if text is None:
        return None
    if text in ("all", "none"):
        return list(range(1, total + 1)) if text == "all" else []
    try:
        return [int(count) for count in text.split(",")]
    except ValueError:
        raise InputError(f"{option}: expected counts such as 2,4,8, or all or none, got {text!r}") from None
