"""`adapos train` and `adapos export`: from recordings to one verified model file."""

import logging
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from adapos.model_file import ModelInfo
    from adapos_training.preset import Preset

_ONNX_START = b"\x08"

Unit = Literal["antennas", "arrays"]
Out = Annotated[Path, Option(metavar="MODEL.onnx", help="The model file to write.")]
Force = Annotated[bool, Option("--force", help="Replace a file at --out that is not a model.")]


def train(
    recordings: Annotated[
        list[Path], Argument(metavar="RECORDING...", help=".npz files, or folders of them.")
    ],
    out: Out,
    site: Annotated[
        Path | None, Option("--site", metavar="SITE", help="The site file.  [default: that of --from]")
    ] = None,
    old: Annotated[
        Path | None, Option("--from", metavar="OLD.onnx", help="Keep this model's frame, to swap in live.")
    ] = None,
    preset: Annotated[str, Option(help="default, or paper for the published recipe.")] = "default",
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
    minutes: Annotated[float | None, Option(help="Time budget.  [default: the preset's own]")] = None,
    no_labels: Annotated[bool, Option("--no-labels", help="Never read position_m.")] = False,
    dropout: Annotated[
        str | None,
        Option(metavar="N|random", help="Keep N in each batch (Fixed-N), or a random number (Random-N)."),
    ] = None,
    dropout_unit: Annotated[Unit | None, Option(help="What --dropout counts.  [default: antennas]")] = None,
    steps: Annotated[int | None, Option(min=1, help="[default: from the recording's size]")] = None,
    width: Annotated[int | None, Option(min=8, max=2048, help="Of the transformer.")] = None,
    layers: Annotated[int | None, Option(min=1, max=24, help="Of the transformer.")] = None,
    force: Force = False,
) -> None:
    """Train a model from all that the input offers: labels, antenna positions, time stamps.

    The run is saved as MODEL.checkpoint beside the model. If it is interrupted, the same command resumes it.
    """
    from adapos import InputError, Locator, Recording, Site
    from adapos.files import check_replaceable

    check_replaceable(out, _ONNX_START, force=force, inputs=filter(None, [site, old, *recordings]))
    described = Site.load(site) if site else None
    predecessor = Locator(old, site=described) if old else None
    if predecessor and not described:
        described = predecessor.site
    if described is None:
        raise InputError("give the site file with --site, or a model of the site with --from")
    recording = Recording.load(recordings, described, labels=not no_labels)

    import adapos_export
    from adapos_training.fit import fit
    from adapos_training.presets import preset_named
    from adapos_training.succession import succeeding
    from adapos_training.team import leads

    chosen = _with_dropout(preset_named(preset), dropout, dropout_unit).resized(width=width, layers=layers)
    if steps:
        chosen = replace(chosen, steps=lambda _: steps)
    if predecessor:
        chosen = succeeding(predecessor, chosen)
    logger = logging.getLogger("adapos_training")
    logger.addHandler(logging.StreamHandler(sys.stderr))
    logger.setLevel(logging.INFO if leads() else logging.ERROR)
    path = out.with_name(out.name.removesuffix(".onnx") + ".checkpoint")
    checkpoint = fit(recording, chosen, seed=seed, minutes=minutes, checkpoint=path, show_progress=True)
    if leads():
        adapos_export.export(checkpoint, chosen, out)
        print(_summary(out, checkpoint.finished()[1]))


def export(
    checkpoint: Annotated[Path, Argument(metavar="CHECKPOINT", help="From adapos train.")],
    out: Out,
    force: Force = False,
) -> None:
    """Export a finished run's checkpoint as one verified ONNX file."""
    import adapos_export
    from adapos.files import check_replaceable
    from adapos_training.checkpoint import Checkpoint
    from adapos_training.presets import preset_named

    check_replaceable(out, _ONNX_START, force=force, inputs=[checkpoint])
    loaded = Checkpoint.load(checkpoint)
    info = loaded.finished()[1]
    adapos_export.export(loaded, preset_named(info.preset), out)
    print(_summary(out, info))


def _with_dropout(preset: "Preset", rule: str | None, unit: Unit | None) -> "Preset":
    from adapos import InputError
    from adapos_training.dropout import FixedN, RandomN

    if rule is None and unit is None:
        return preset
    counted = unit or "antennas"
    if rule is None or rule.lower() == "random":
        return replace(preset, dropout=RandomN(counted))
    if not rule.isdecimal():
        raise InputError(f"--dropout: expected a number to keep, or random, got {rule!r}")
    return replace(preset, dropout=FixedN(int(rule), counted))


def _summary(path: Path, info: "ModelInfo") -> str:
    in_metres = info.frame == "site"
    frame = "metres in the site frame" if in_metres else "a chart, whose scale, origin and turn are arbitrary"
    lines = [f"Wrote {path}. It answers in {frame}, and learned from {' and '.join(info.learned_from)}."]
    if accuracy := info.accuracy:
        against = (
            "their labels" if accuracy.against == "labels" else "training's own estimates, not the truth"
        )
        lines.append(f"Mean distance of {accuracy.snapshots} held-out snapshots from {against}:")
        unit = " m" if in_metres else ""
        lines += [
            f"  {count:4} antennas  {mean:.3f}{unit}" for count, mean in accuracy.mean_by_antennas.items()
        ]
    if info.checks:
        lines.append("Checks: " + ", ".join(f"{name} {value:.3g}" for name, value in info.checks.items()))
    return "\n".join(lines)
