"""How a call is timed, the floor of a model's work, and the tables."""

import resource
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from adapos import Locator, Recording
from adapos.arrays import as_pairs
from adapos.locator import open_session
from adapos.model_file import OUTPUTS
from benchmarks.interfaces.sites import Files

_LINKS_A_RUN = (512, 2048)


class Row(NamedTuple):
    feature: str
    size: str
    seconds: float
    floor_s: float


@dataclass
class Clock:
    """Elapsed time, or with `cpu` the processor time of this process, its children and its `servers`."""

    cpu: bool
    servers: list[int] = field(default_factory=list)  # process ids

    def now_s(self) -> float:
        if not self.cpu:
            return time.perf_counter()
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        servers_ns = sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in self.servers)
        return time.process_time() + children.ru_utime + children.ru_stime + servers_ns / 1e9

    def once(self, call: Callable[[], object], times: int = 1) -> float:
        """Seconds for one call, from so many `times` running."""
        start_s = self.now_s()
        for _ in range(times):
            call()
        return (self.now_s() - start_s) / times

    def usual(self, call: Callable[[], object], round_s: float = 0.03) -> float:
        """Seconds for one call once it is warm: the median of three rounds."""
        first_s = self.once(call)
        times = 1 if first_s > round_s else 1 + int(round_s / self.once(call))
        return median(self.once(call, times) for _ in range(3))


class Bare:
    """Bare ONNX Runtime on one size's model and snapshots."""

    def __init__(self, files: Files, clock: Clock) -> None:
        self.files, self._clock = files, clock
        self.locator = Locator(files.model)
        self.recording = Recording.load(files.recording, self.locator.site)
        self.antennas = len(self.locator.site.ids)
        self._session = open_session(files.model.read_bytes())
        self.opening_s = clock.once(lambda: open_session(files.model.read_bytes()))
        self._known_s: dict[tuple[int, int], float] = {}

    def seconds(self, snapshots: int, links: int | None = None) -> float:
        """For so many snapshots of `links` (default: all), in runs of whichever size is quicker."""
        links = links or self.antennas
        batches = {min(snapshots, len(self.recording), most // links) for most in _LINKS_A_RUN}
        return snapshots * min(self._run_s(batch, links) / batch for batch in batches)

    def _run_s(self, batch: int, links: int) -> float:
        if (batch, links) not in self._known_s:
            cir = as_pairs(self.recording.values[:batch, :links])
            inputs = {"cir": cir, "antenna": np.tile(np.arange(links), (batch, 1))}
            self._known_s[batch, links] = self._clock.usual(
                partial(self._session.run, OUTPUTS, inputs), 0.005
            )
        return self._known_s[batch, links]


def print_table(title: str, rows: Iterable[Row]) -> None:
    """Markdown, with each row as soon as it is measured."""
    print(
        f"\n### {title}\n\n| Feature | Size | Time, ms | Floor, ms | Times the floor |\n|---|---|---|---|---|"
    )
    for feature, size, seconds, floor_s in rows:
        print(
            f"| {feature} | {size} | {_ms(seconds)} | {_ms(floor_s)} | {seconds / floor_s:.2f} |", flush=True
        )


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:,.{2 if seconds < 0.01 else 0}f}"
