"""Each command as a process, from its start to its end."""

import compileall
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from adapos import Recording
from adapos.arrays import Bools, Floats
from adapos.scoring import score
from benchmarks.interfaces.calls import Servers
from benchmarks.interfaces.sites import Files, dichasus_download
from benchmarks.interfaces.timing import Bare, Clock, Row
from benchmarks.serving.processes import ROOT
from benchmarks.serving.traffic import ADAPOS

_BASICS = "typer, numpy, pydantic.fields, pydantic.main"
_MODEL = f"{_BASICS}, onnxruntime"
_LIBRARIES = {
    "--help": "typer",
    "simulate": _BASICS,
    "inspect": _BASICS,
    "import arrays": _BASICS,
    "import dichasus": f"{_BASICS}, scipy.fft, google.protobuf.descriptor_pb2",
    "locate": _MODEL,
    "evaluate": _MODEL,
    "report": f"{_MODEL}, matplotlib.figure, jinja2",
    "compare": _MODEL,
    "replay": f"{_BASICS}, httpx, httpcore",
    "serve": f"{_MODEL}, fastapi, uvicorn, prometheus_client",
    "demo": f"{_MODEL}, fastapi, uvicorn, prometheus_client, httpx, httpcore",
    "export": f"{_MODEL}, torch, onnxscript",
}
"""What each command cannot do without."""

_LINKS_TO_EVALUATE = 12_000
_LONG_DRIVE = 20_000  # snapshots


class Commands:
    """Times commands in a scratch folder."""

    def __init__(self, clock: Clock, scratch: Path) -> None:
        self.clock, self.scratch = clock, scratch
        for package in ROOT.glob("*/adapos*/"):  # as pip does when it installs a wheel
            compileall.compile_dir(package, quiet=1)
        self._importing_s = cache(lambda names: self._seconds([sys.executable, "-c", f"import {names}"], 2))

    def row(
        self, command: str, size: str, arguments: Sequence[object], work_s: float = 0, note: str = ""
    ) -> Row:
        """The floor is `work_s`, after importing the command's libraries."""
        seconds = self.adapos_s(*command.split(), *arguments)
        return Row(f"`{command}`{note}", size, seconds, self.libraries_s(command) + work_s)

    def adapos_s(self, *arguments: object) -> float:
        return self._seconds([ADAPOS, *map(str, arguments)], 1)

    def libraries_s(self, command: str) -> float:
        return self._importing_s(_LIBRARIES[command])

    def reading_s(self, path: Path) -> float:
        def read() -> None:
            block = bytearray(1 << 20)
            with path.open("rb", buffering=0) as file:
                while file.readinto(block):
                    pass

        return self.clock.usual(read, 0)

    def _seconds(self, command: Sequence[str], tries: int) -> float:
        def run(folder: str) -> None:
            ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if ended.returncode:
                raise RuntimeError(f"{' '.join(command)} failed:\n{ended.stderr}")

        with TemporaryDirectory(dir=self.scratch) as folder:
            return min(self.clock.once(partial(run, folder)) for _ in range(tries))


def start_ups(bare: Bare, commands: Commands) -> Iterator[Row]:
    """Each command with next to nothing to do. `export` and `train` have a table of their own."""
    files, tiny, values = bare.files, commands.scratch / "tiny.npz", commands.scratch / "tiny.npy"
    bare.recording[:2].save(tiny)
    np.save(values, bare.recording.values[:2])
    row = partial(commands.row, size=files.size)
    yield commands.row("--help", "", [])
    yield commands.row("simulate", "", ["out", "--snapshots=2"])
    yield row("import arrays", arguments=_import_arrays(values, files.site))
    yield row("inspect", arguments=[tiny, f"--site={files.site}"])
    for command in ("locate", "evaluate"):
        yield row(command, arguments=[files.model, tiny], work_s=bare.opening_s)
    yield row("compare", arguments=[files.model, files.model, tiny], work_s=2 * bare.opening_s)
    with Servers.started(bare, commands.clock) as servers:
        yield row("replay", arguments=[tiny, f"--url={servers.url}"])
        yield Row(
            "`serve`, until ready",
            files.size,
            servers.ready_s,
            commands.libraries_s("serve") + bare.opening_s,
        )
    yield commands.row("demo", "", ["--port=0", "--seconds=0"], bare.opening_s)


def on_recordings(sizes: Sequence[Bare], commands: Commands) -> Iterator[Row]:
    for bare in sizes:
        files, snapshots = bare.files, len(bare.recording)
        row = partial(commands.row, size=files.size, note=f", {snapshots:,}")
        reading_s, whole_s = commands.reading_s(files.recording), bare.opening_s + bare.seconds(snapshots)
        yield from _import_and_inspect(files, bare.recording, commands)
        yield row("locate", arguments=[files.model, files.recording], work_s=reading_s + whole_s)
        both_s = 2 * (whole_s + 2 * bare.seconds(snapshots, bare.antennas // 2))  # all links, and two halves
        compared = [files.model, files.model, files.recording, f"--snapshots={snapshots}"]
        yield row("compare", arguments=compared, work_s=reading_s + both_s)
        yield from _evaluate(bare, commands, reading_s)
        with Servers.started(bare, commands.clock) as servers:
            posting_s = snapshots * servers.batch_floor_s()
            yield row(
                "replay", arguments=[files.recording, f"--url={servers.url}"], work_s=reading_s + posting_s
            )
    once = sizes[2].recording
    time_s = np.arange(_LONG_DRIVE) / 5
    yield from _import_and_inspect(
        sizes[2].files, replace(once[np.arange(_LONG_DRIVE) % len(once)], time_s=time_s), commands
    )
    download = dichasus_download(sizes[0].files.model.parents[1])
    note = f", {download.stat().st_size / 1e9:.1f} GB"
    yield commands.row(
        "import dichasus", "32x1024", [download, "--out=out"], commands.reading_s(download), note
    )


def _import_and_inspect(files: Files, recording: Recording, commands: Commands) -> Iterator[Row]:
    saved, values = commands.scratch / "drive.npz", commands.scratch / "values.npy"
    recording.save(saved)
    np.save(values, recording.values)
    row = partial(
        commands.row, size=files.size, work_s=commands.reading_s(saved), note=f", {len(recording):,}"
    )
    yield row("import arrays", arguments=_import_arrays(values, files.site))
    yield row("inspect", arguments=[saved, f"--site={files.site}"])


def _import_arrays(values: Path, site: Path) -> list[object]:
    return [values, "--axes=snapshot,antenna,tap", f"--site={site}", "--out=out"]


def _evaluate(bare: Bare, commands: Commands, reading_s: float) -> Iterator[Row]:
    files, snapshots = bare.files, min(len(bare.recording), _LINKS_TO_EVALUATE // bare.antennas)
    subsets_s = []

    def note_subset(sample: Recording, keep: Bools) -> Floats:
        subsets_s.append(bare.seconds(len(sample), int(keep.sum(1).max())))
        return np.zeros((len(sample), 2))

    score(note_subset, bare.recording, affine=False, most_snapshots=snapshots)
    work_s, note = reading_s + bare.opening_s + sum(subsets_s), f", {len(subsets_s)} subsets of {snapshots:,}"
    arguments = [files.model, files.recording, f"--snapshots={snapshots}"]
    yield commands.row("evaluate", files.size, arguments, work_s, note)
    seconds = commands.adapos_s("evaluate", *arguments, "--report=report.html")
    yield Row(f"`evaluate --report`{note}", files.size, seconds, commands.libraries_s("report") + work_s)
