"""Times each feature through each interface beside its floor, and prints the tables as Markdown.

python -m benchmarks.interfaces FOLDER

FOLDER keeps the recordings and models between runs; empty it when the network changes. Sizes are
antennas x taps, and a number after a feature counts snapshots.
"""

from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks.interfaces.calls import in_process, over_http
from benchmarks.interfaces.commands import Commands, on_recordings, start_ups
from benchmarks.interfaces.sites import SIZES, Files
from benchmarks.interfaces.timing import Bare, Clock, print_table


class Table(StrEnum):
    START = "start"
    LOCATOR = "locator"
    HTTP = "http"
    COMMANDS = "commands"
    TRAINING = "training"


def main(
    folder: Path,
    table: Annotated[list[Table] | None, typer.Option(help="May be repeated.  [default: all]")] = None,
    cpu: Annotated[bool, typer.Option(help="Count processor time, for a machine that is not quiet.")] = False,
) -> None:
    clock, tables = Clock(cpu), table or list(Table)
    sizes = [Bare(Files.made(size, folder), clock) for size in SIZES]
    with TemporaryDirectory(dir=folder) as scratch:
        commands = Commands(clock, Path(scratch).resolve())
        if Table.START in tables:
            print_table(
                "Start-up, beside importing the libraries and opening the model",
                start_ups(sizes[2], commands),
            )
        if Table.LOCATOR in tables:
            print_table("`Locator`, beside bare ONNX Runtime", in_process(sizes, clock))
        if Table.HTTP in tables:
            print_table("HTTP, beside bare ONNX Runtime and an empty round trip", over_http(sizes, clock))
        if Table.COMMANDS in tables:
            title = "Commands, beside their libraries, reading the bytes and bare ONNX Runtime"
            print_table(title, on_recordings(sizes, commands))
        if Table.TRAINING in tables:
            from benchmarks.interfaces.training import export_and_train  # torch would slow the rest

            title = "`export` beside its libraries and PyTorch's own export; `train` beside its bare steps"
            print_table(title, export_and_train(sizes[-1], commands))


if __name__ == "__main__":
    typer.run(main)
