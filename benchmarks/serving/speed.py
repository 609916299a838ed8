"""Requests a second and latency of adapos and its peers, on the same ONNX files and snapshots.

    python -m benchmarks.serving.speed FOLDER

FOLDER keeps the peers' venvs and the models between runs. It needs Linux, two cores and wrk.
"""

import os
import time
from pathlib import Path
from typing import Annotated

import httpx
import numpy as np
import typer

from adapos.locator import open_session
from adapos.model_file import OUTPUTS
from benchmarks.serving import traffic
from benchmarks.serving.contenders import INFER, Route, adapos, contenders, install_peers
from benchmarks.serving.processes import LOAD_CORE, SERVER_CORE, Load, Running, load

_CONNECTIONS = 32
_SAMPLES = 512
_BATCH = 256


def main(
    folder: Path,
    size: Annotated[list[str] | None, typer.Option(help=f"Of {', '.join(traffic.SETUPS)}.")] = None,
    seconds: Annotated[int, typer.Option(min=0, help="For each figure; 0 only prepares FOLDER.")] = 4,
    whole_numbers: Annotated[bool, typer.Option(help="Samples as radios give them, not 17 digits.")] = True,
    peers: bool = True,
) -> None:
    """Print the figures as Markdown tables."""
    folder = folder.resolve()
    pythons = install_peers(folder)
    models = {each: traffic.model_for(each, folder) for each in size or traffic.SETUPS}
    if not seconds:
        return
    os.sched_setaffinity(0, {LOAD_CORE})
    if peers:
        _row("Links x taps", "Body", "Server", "Requests a second", "p50 ms", "p99 ms", heading=True)
        rows = [_race(each, model, pythons, seconds, whole_numbers) for each, model in models.items()]
        _row("Links x taps", "Body", "Best peer", "Times its rate", "Share of its p99", heading=True)
        for verdict in (verdict for row in rows for verdict in row):
            _row(*verdict)
    _row("Links x taps", "Batches: snapshots a second", "Bare ONNX Runtime", "Share", heading=True)
    for each, model in models.items():
        _batches(each, model, seconds)
    _row(
        "Links x taps", "One client: p50 ms", "p99 ms", "Ready in s", "Resident MB", "Idle CPU", heading=True
    )
    for each, model in models.items():
        _alone(each, model, seconds)


def _race(
    size: str, model: Path, pythons: dict[str, Path], seconds: int, whole_numbers: bool
) -> list[list[str]]:
    """Print each route's figures, and return how ours compare with the best of the peers'."""
    samples = traffic.samples(size, _SAMPLES, whole_numbers=whole_numbers)
    expected = open_session(model.read_bytes()).run(["position"], traffic.stacked(samples[:1]))[0][0]
    measured: dict[Route, Load] = {}
    for server, routes in contenders(model, pythons):
        with server as running:
            for route in routes:
                if route.kind == "json":
                    _check_answer(running, route, samples[0], expected.tolist())
                requests = [route.encode(sample).as_request(route.path) for sample in samples]
                port, python = route.grpc or (running.port, None)
                load(port, requests, _CONNECTIONS, 1, python)  # warms it up
                measured[route] = got = load(port, requests, _CONNECTIONS, seconds, python)
                _row(
                    size,
                    route.kind,
                    route.name,
                    f"{got.per_s:,.0f}",
                    f"{got.p50_ms:.1f}",
                    f"{got.p99_ms:.1f}",
                )

    verdicts = []
    for kind in ("json", "binary"):
        (ours,) = (got for route, got in measured.items() if (route.kind, route.role) == (kind, "ours"))
        rivals = {
            route.name: got for route, got in measured.items() if (route.kind, route.role) == (kind, "peer")
        }
        best = max(rivals, key=lambda name: rivals[name].per_s)
        rate, p99 = ours.per_s / rivals[best].per_s, ours.p99_ms / rivals[best].p99_ms
        verdicts.append([size, kind, best, f"{rate:.2f}", f"{p99:.2f}"])
    return verdicts


def _check_answer(running: Running, route: Route, sample: traffic.Sample, expected: list[float]) -> None:
    content, headers = route.encode(sample).content, {"content-type": "application/json"}
    answer = httpx.post(running.url + route.path, content=content, headers=headers, trust_env=False).json()
    position = (
        answer["outputs"][0]["data"] if "outputs" in answer else [answer["position"][key] for key in "xy"]
    )
    if not np.allclose(position, expected, atol=1e-3):
        raise RuntimeError(f"{route.name} answers {position}, and the graph itself {expected}")


def _batches(size: str, model: Path, seconds: int) -> None:
    """All antennas, so no padding. Bare ONNX Runtime gets the batch size that suits it best."""
    samples = traffic.samples(size, _SAMPLES, links=len(traffic.SETUPS[size].site.ids))
    bodies = [
        traffic.as_binary_tensors(*samples[start : start + _BATCH]) for start in range(0, _SAMPLES, _BATCH)
    ]
    with adapos(model) as running:
        ours = _BATCH * load(running.port, [body.as_request(INFER) for body in bodies], 4, seconds).per_s

    session, bare = open_session(model.read_bytes()), 0.0
    os.sched_setaffinity(0, {SERVER_CORE})
    for step in (16, 32, 64, _BATCH):
        inputs = [traffic.stacked(samples[start : start + step]) for start in range(0, _SAMPLES, step)]
        runs, start_s = 0, time.perf_counter()
        while (elapsed_s := time.perf_counter() - start_s) < seconds / 4:
            session.run(OUTPUTS, inputs[runs % len(inputs)])
            runs += 1
        bare = max(bare, runs * step / elapsed_s)
    os.sched_setaffinity(0, {LOAD_CORE})
    _row(size, f"{ours:,.0f}", f"{bare:,.0f}", f"{ours / bare:.0%}")


def _alone(size: str, model: Path, seconds: int) -> None:
    samples = traffic.samples(size, _SAMPLES, links=len(traffic.SETUPS[size].site.ids))
    with adapos(model) as running:
        got = load(
            running.port, [traffic.as_binary_tensors(each).as_request(INFER) for each in samples], 1, seconds
        )
        busy_s = running.cpu_s()
        time.sleep(seconds)
        idle = (running.cpu_s() - busy_s) / seconds
        footprint = f"{running.ready_s:.2f}", f"{running.resident_mb():.0f}", f"{idle:.1%}"
    _row(size, f"{got.p50_ms:.2f}", f"{got.p99_ms:.2f}", *footprint)


def _row(*cells: str, heading: bool = False) -> None:
    line = f"| {' | '.join(cells)} |"
    print(f"\n{line}\n{'|---' * len(cells)}|" if heading else line, flush=True)


if __name__ == "__main__":
    typer.run(main)
