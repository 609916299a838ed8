"""Good and bad requests while the model is replaced, with every answer checked and memory watched.

    python -m benchmarks.serving.soak FOLDER

FOLDER keeps the models between runs. The server records, has a listener, and meets ever new devices.
"""

import asyncio
import gzip
import json
import os
import random
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Annotated, Any

import httpx
import msgspec
import numpy as np
import typer

from adapos import Locator
from adapos.arrays import as_complex
from benchmarks.serving import traffic
from benchmarks.serving.contenders import INFER, adapos
from benchmarks.serving.processes import LOAD_CORE, Running
from benchmarks.serving.traffic import Body, Sample

_SIZE = "6x48"
_CONNECTIONS = 32
_SWAP_EVERY_S = 2
_MOST_SECONDS = 1800
_WHO = b'"DEVICE-ID", "time_s": 1111111111'


@dataclass
class Case:
    """A request, its HTTP status, and the snapshots that its positions must come from."""

    request: bytes
    status: int = 200
    samples: list[Sample] = field(default_factory=list)
    expected: dict[str, list[float]] = field(default_factory=dict)  # x, y, x, y... by model id


def main(folder: Path, requests: Annotated[int, typer.Option(min=1000, max=10**7)] = 1_000_000) -> None:
    """Exit with 1 if an answer is wrong, no swap happened, or memory grew by 5% after the middle."""
    models = [traffic.model_for(_SIZE, folder.resolve(), seed) for seed in (0, 1)]
    samples = traffic.samples(_SIZE, 256)
    cases = [case for row, sample in enumerate(samples) for case in _cases(sample, samples[row - 1], row)]
    for locator in map(Locator, models):
        for case in cases:
            fixes = [locator.locate(as_complex(each.cir), _ids(each)).position for each in case.samples]
            case.expected[locator.id] = [value for fix in fixes if fix for value in (fix.x, fix.y)]

    os.sched_setaffinity(0, {LOAD_CORE})
    with TemporaryDirectory() as scratch:
        served = Path(shutil.copy(models[0], Path(scratch, "model.onnx")))
        options = "--record", f"{scratch}/recorded", "--record-max-mb", "50", "--record-keep-newest"
        with adapos(served, *options, "--max-body-mb", "0.1") as server:
            soak = Soak(server, cases, requests)
            start_s = monotonic()
            asyncio.run(soak.run(served, [model.read_bytes() for model in models]))
            metrics = httpx.get(f"{server.url}/metrics", trust_env=False).text.splitlines()

    print(f"{soak.statuses.total():,} requests in {monotonic() - start_s:.0f} s: {dict(soak.statuses)}")
    print(f"wrong answers: {soak.wrong}; answers by model: {dict(soak.models)}")
    print(
        *(line for line in metrics if line.startswith(("adapos_model_swaps", "adapos_recording_sn"))),
        sep="\n",
    )
    tenths = [np.median(part) for part in np.array_split(soak.resident_mb, 10)]
    print("resident MB, by tenth of the run:", *(f"{median:.0f}" for median in tenths))
    sys.exit(bool(soak.wrong or len(soak.models) < 2 or np.mean(tenths[7:]) > 1.05 * np.mean(tenths[3:6])))


class Soak:
    """Sends `count` of the cases, picked at random."""

    def __init__(self, server: Running, cases: list[Case], count: int) -> None:
        self._server, self._cases, self._count = server, cases, count
        self._numbers, self._rng = iter(range(count)), random.Random(0)
        self.statuses: Counter[int] = Counter()
        self.models: Counter[str] = Counter()
        self.resident_mb: list[float] = []
        self.wrong = 0

    async def run(self, served: Path, models: list[bytes]) -> None:
        async with asyncio.timeout(_MOST_SECONDS), asyncio.TaskGroup() as tasks:
            beside = [tasks.create_task(self._swap(served, models)), tasks.create_task(self._listen())]
            await asyncio.gather(*(self._ask() for _ in range(_CONNECTIONS)))
            for task in beside:
                task.cancel()

    async def _ask(self) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._server.port)
        for number in self._numbers:
            case = self._rng.choice(self._cases)
            device = number if number % 2 else number % 50
            writer.write(
                case.request.replace(_WHO, b'"%09d", "time_s": %d' % (device, 10**9 + number // 200))
            )
            status_line, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            headers = dict(line.split(": ", 1) for line in lines)
            body = await reader.readexactly(int(headers["content-length"]))
            self.statuses[status := int(status_line.split()[1])] += 1
            self.wrong += status != case.status or not self._is_right(case, headers, body)
            if number % (self._count // 500) == 0:
                self.resident_mb.append(self._server.resident_mb())
        writer.close()

    def _is_right(self, case: Case, headers: dict[str, str], body: bytes) -> bool:
        if not case.samples:
            return case.status == 200 or "error" in msgspec.json.decode(body)
        end = int(headers.get("inference-header-content-length", len(body)))
        answer = msgspec.json.decode(body[:end])
        if "outputs" in answer:
            model, got = answer["parameters"]["model"], np.frombuffer(body, np.float32, 2, end).tolist()
        else:
            fixes = [result for result in answer.get("results", [answer]) if "error" not in result]
            model, got = fixes[0]["model"], [fix["position"][axis] for fix in fixes for axis in "xy"]
        self.models[model] += 1
        expected = case.expected[model]
        return len(got) == len(expected) and all(
            abs(a - b) < 2e-3 for a, b in zip(got, expected, strict=True)
        )

    async def _swap(self, served: Path, models: list[bytes]) -> None:
        for content in cycle([models[1], models[0][:9999], models[0]]):
            await asyncio.sleep(_SWAP_EVERY_S)
            served.write_bytes(content)

    async def _listen(self) -> None:
        async with (
            httpx.AsyncClient(trust_env=False) as http,
            http.stream("GET", f"{self._server.url}/v1/positions/stream") as stream,
        ):
            async for _ in stream.aiter_raw():
                pass


def _cases(sample: Sample, other: Sample, row: int) -> Iterator[Case]:
    def post(document: Any, path: str = "/v1/locate") -> bytes:
        return Body(json.dumps(document).encode()).as_request(path)

    good: dict[str, Any] = traffic.as_document(sample) | {"device": "DEVICE-ID", "time_s": 1111111111}
    first, *rest = good["links"]
    without_first = Sample(sample.site, sample.cir[1:], sample.antenna[1:], "", 0)
    binary = traffic.as_binary_tensors(sample)
    yield from [Case(post(good), 200, [sample]), Case(binary.as_request(INFER), 200, [sample])] * 3
    faults = [{"re": [np.nan] * len(first["re"])}, {"im": [1.0]}, {"antenna": f"stranger-{row}"}]
    yield Case(post(good | {"links": [first | faults[row % 3], *rest]}), 200, [without_first])
    wrong = [
        post(good | {"links": [first, first]}),
        Body(traffic.as_json(sample).content[: -1 - row]).as_request("/v1/locate"),
        binary._replace(content=binary.content[:-1]).as_request(INFER),
    ]
    yield Case(wrong[row % 3], 422)
    if row % 4 == 0:
        snapshots = [good, {"links": 5}, traffic.as_document(other) | {"device": None}]
        yield Case(post({"snapshots": snapshots}, "/v1/locate/batch"), 200, [sample, other])
    if row % 32 == 0:
        bomb = Body(gzip.compress(bytes(10**7))).as_request("/v1/locate")
        yield Case(bomb.replace(b"Host:", b"Content-Encoding: gzip\r\nHost:", 1), 413)
        yield Case(Body(bytes(200_000)).as_request("/v1/locate"), 413)
        yield Case(post(good).replace(b"Host:", b"Origin: null\r\nHost:", 1), 403)
        yield Case(post({}, f"/nowhere/{row}"), 404)
    if row == 0:
        for path in (b"/metrics", b"/v1/antennas", b"/readyz"):
            yield Case(b"GET %b HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n" % path)


def _ids(sample: Sample) -> list[str]:
    return [sample.site.ids[index] for index in sample.antenna]


if __name__ == "__main__":
    typer.run(main)
