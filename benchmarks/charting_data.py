"""A site's folder as the label-free baselines read it, and how their commands end on bad input."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from adapos.errors import AdaPosError, InputError
from adapos.recording import Recording
from adapos.scoring.figures import FEWEST_TO_FIT
from adapos.site import Site

Folder = Annotated[Path, typer.Argument(metavar="DATA", help="Holds site.json, train.npz and test.npz.")]


def load(folder: Path) -> tuple[Recording, Recording]:
    """The training recording, whose labels are never read, and the test recording."""
    site = Site.load(folder / "site.json")
    test = Recording.load(folder / "test.npz", site)
    if test.labelled.sum() < FEWEST_TO_FIT:
        raise InputError(f"{folder / 'test.npz'}: scoring needs at least {FEWEST_TO_FIT} true positions")
    return Recording.load(folder / "train.npz", site, labels=False), test


def run_command(command: Callable[..., None]) -> None:
    try:
        typer.run(command)
    except (AdaPosError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
