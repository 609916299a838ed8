"""`Locator`, `Client` and the routes."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count, cycle
from typing import Any

import httpx
import msgspec
import numpy as np

from adapos import Client
from adapos.arrays import as_pairs
from benchmarks.interfaces.timing import Bare, Clock, Row
from benchmarks.serving import traffic
from benchmarks.serving.contenders import INFER, adapos
from benchmarks.serving.processes import free_port, serving
from benchmarks.serving.traffic import Body, Sample

_DEVICES = 10_000
_VALUES_A_BATCH = 50_000


def in_process(sizes: Sequence[Bare], clock: Clock) -> Iterator[Row]:
    for bare in sizes:
        locator, recording, size = bare.locator, bare.recording, bare.files.size
        yield Row(
            "`locate`", size, clock.usual(partial(locator.locate, recording.values[0])), bare.seconds(1)
        )
        for name, given in (("locate_batch", recording.values), ("locate_recording", recording)):
            seconds = clock.usual(partial(getattr(locator, name), given))
            yield Row(f"`{name}`, {len(recording):,}", size, seconds, bare.seconds(len(recording)))


@dataclass(frozen=True)
class Servers:
    """`adapos serve` with one size's model, and a server that does nothing."""

    bare: Bare
    clock: Clock
    http: httpx.Client
    url: str
    empty_url: str
    ready_s: float

    @classmethod
    @contextmanager
    def started(cls, bare: Bare, clock: Clock) -> Iterator["Servers"]:
        port, model = free_port(), bare.files.model
        nothing = [sys.executable, "-m", "benchmarks.interfaces.empty_server", str(port)]
        with (
            adapos(model) as ours,
            serving(nothing, port, "/0", model) as empty,
            httpx.Client(trust_env=False, timeout=60) as http,
        ):
            clock.servers = [ours.pid, empty.pid]
            yield cls(bare, clock, http, ours.url, empty.url, ours.cpu_s() if clock.cpu else ours.ready_s)
            clock.servers = []

    def send(self, url: str, body: Body | None = None) -> bytes:
        if body is None:
            return self.http.get(url).raise_for_status().content
        headers = {"inference-header-content-length": str(body.header_length)} if body.header_length else {}
        return self.http.post(url, content=body.content, headers=headers).raise_for_status().content

    def floor_s(self, path: str, body: Body | None, snapshots: int) -> float:
        """Bare ONNX Runtime, and an empty round trip with the bodies of this request and its answer."""
        answer = self.send(self.url + path, body)
        trip_s = self.clock.usual(partial(self.send, f"{self.empty_url}/{len(answer)}", body))
        return trip_s + (self.bare.seconds(snapshots) if snapshots else 0)

    def route(self, path: str, body: Body | None = None, snapshots: int = 0, note: str = "") -> Row:
        seconds = self.clock.usual(partial(self.send, self.url + path, body))
        return Row(f"`{path}`{note}", self.bare.files.size, seconds, self.floor_s(path, body, snapshots))

    def samples(self) -> list[Sample]:
        """One batch, with all antennas."""
        recording, antenna = self.bare.recording, np.arange(self.bare.antennas)
        values = as_pairs(recording.values[: min(256, _VALUES_A_BATCH // recording.values[0].size)])
        return [Sample(recording.site, cir, antenna, "", 0.0) for cir in values]

    def batch_floor_s(self) -> float:
        """For one snapshot of a batch in JSON."""
        batch = self.samples()
        return self.floor_s("/v1/locate/batch", _as_batch(batch), len(batch)) / len(batch)


def over_http(sizes: Sequence[Bare], clock: Clock) -> Iterator[Row]:
    for bare in sizes:
        with Servers.started(bare, clock) as servers:
            yield from _locating(servers)
            yield _reports(servers)
            yield from _client(servers)
            if bare.antennas == max(other.antennas for other in sizes):
                yield from _state(servers)


def _locating(servers: Servers) -> Iterator[Row]:
    batch = servers.samples()
    yield servers.route("/v1/locate", traffic.as_json(batch[0]), 1)
    yield servers.route("/v1/locate/batch", _as_batch(batch), len(batch), f", {len(batch)}")
    for some in (batch[:1], batch):
        yield servers.route(INFER, traffic.as_binary_tensors(*some), len(some), f", binary, {len(some)}")


def _reports(servers: Servers) -> Row:
    """One snapshot, as a report from each array."""
    site, bursts = servers.bare.recording.site, count()
    snapshots = cycle(
        [
            [
                _encoded(traffic.as_document(Sample(site, sample.cir[own], own, "", 0.0))["links"])
                for own in (np.flatnonzero(site.array_of == array) for array in np.unique(site.array_of))
            ]
            for sample in servers.samples()[:8]
        ]
    )

    def post(url: str) -> None:
        start = b'{"device":"agv","burst":%d,"links":' % next(bursts)
        for links in next(snapshots):
            servers.send(url, Body(start + links.content + b"}"))

    seconds, trips_s = (
        servers.clock.usual(partial(post, url))
        for url in (f"{servers.url}/v1/reports", f"{servers.empty_url}/32")
    )
    feature = f"`/v1/reports`, from {len(site.array_names)} arrays"
    return Row(feature, servers.bare.files.size, seconds, trips_s + servers.bare.seconds(1))


def _client(servers: Servers) -> Iterator[Row]:
    batch, size = servers.samples(), servers.bare.files.size
    values = servers.bare.recording.values[: len(batch)]
    with Client(servers.url) as client:
        seconds = servers.clock.usual(partial(client.locate, values[0]))
        yield Row(
            "`Client.locate`", size, seconds, servers.floor_s("/v1/locate", traffic.as_json(batch[0]), 1)
        )
        seconds = servers.clock.usual(partial(client.locate_batch, values))
        yield Row(f"`Client.locate_batch`, {len(batch)}", size, seconds, len(batch) * servers.batch_floor_s())


def _state(servers: Servers) -> Iterator[Row]:
    """The routes that read the server's state, with one device and with as many as it remembers."""
    for path in ("/healthz", "/readyz", "/v1/model", "/v2/models/adapos", "/", "/docs", "/openapi.json"):
        yield servers.route(path)
    recording = servers.bare.recording
    with Client(servers.url) as client:
        for devices in (1, _DEVICES):
            values = recording.values[np.arange(devices) % len(recording), :2]
            names = [f"tag-{number}" for number in range(devices)]
            client.locate_batch(values, recording.site.ids[:2], device=names, time_s=0.0)
            for path in ("/metrics", "/v1/antennas", "/v1/positions"):
                yield servers.route(path, note=f", {devices:,} device{'s' * (devices > 1)}")


def _as_batch(batch: Sequence[Sample]) -> Body:
    return _encoded({"snapshots": [traffic.as_document(sample) for sample in batch]})


def _encoded(document: Any) -> Body:
    return Body(msgspec.json.encode(document))
