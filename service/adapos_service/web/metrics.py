"""Prometheus metrics. Most are read from the service's arrays at a scrape, and cost a request nothing.

Every series exists from the start, and every label comes from the site file or from a fixed list.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from adapos.fix import STATUSES
from adapos_service.monitoring.quality import Distribution
from adapos_service.service import Service
from adapos_service.web.health_metrics import health_metrics

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_CODES = (200, 400, 401, 403, 408, 413, 415, 422, 429, 500)
_DURATIONS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0)


@dataclass(slots=True)
class _Requests:
    """One route's. Plain numbers, since only the event loop counts, and the library's locks cost time."""

    by_code: dict[int, int] = field(default_factory=lambda: dict.fromkeys(_CODES, 0))
    by_duration: list[int] = field(default_factory=lambda: [0] * (len(_DURATIONS_S) + 1))
    total_s: float = 0.0


class Metrics(Collector):
    """The metrics of one service, whose requests are counted under the names in `routes`."""

    def __init__(self, service: Service, routes: Iterable[str]) -> None:
        self._service = service
        self._by_route = {route: _Requests() for route in sorted(routes)}
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def count(self, route: str, code: int, duration_s: float) -> None:
        requests = self._by_route[route]
        requests.by_code[code] += 1
        requests.by_duration[bisect_left(_DURATIONS_S, duration_s)] += 1
        requests.total_s += duration_s

    def text(self) -> bytes:
        """The answer to a scrape."""
        return health_metrics(*self._service.pipeline.health()) + generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._requests()
        yield from self._fixes()
        yield from self._load()
        yield from self._gathering()
        yield from self._model()
        yield from self._recording()

    def _requests(self) -> Iterator[Metric]:
        counts = CounterMetricFamily(
            "adapos_requests", "Requests for positions, by HTTP status.", labels=["route", "code"]
        )
        durations = HistogramMetricFamily(
            "adapos_request_duration_seconds", "From the request's headers to its answer.", labels=["route"]
        )
        for route, requests in self._by_route.items():
            for code, count in requests.by_code.items():
                counts.add_metric([route, str(code)], count)
            durations.add_metric([route], _buckets(_DURATIONS_S, requests.by_duration), requests.total_s)
        yield from (counts, durations)

    def _fixes(self) -> Iterator[Metric]:
        quality = self._service.pipeline.monitor.quality()
        by_status: dict[str, int] = dict(zip(STATUSES, quality.by_status.tolist(), strict=True))
        yield _counter_by("status", "adapos_snapshots", "Snapshots that were answered.", by_status)
        yield CounterMetricFamily(
            "adapos_unknown_links", "Links of antennas not in the site.", self._service.pipeline.unknown_links
        )
        yield _histogram("adapos_radius95", "The fixes' radius95, in the frame's units.", quality.radius95)
        yield _histogram("adapos_antennas_used", "Antennas used for a snapshot.", quality.antennas_used)

    def _load(self) -> Iterator[Metric]:
        pipeline = self._service.pipeline
        yield _histogram(
            "adapos_batch_snapshots", "Snapshots that ran together.", pipeline.monitor.quality().batch_sizes
        )
        yield GaugeMetricFamily(
            "adapos_queue_snapshots", "Snapshots that wait.", self._service.batcher.waiting
        )
        yield GaugeMetricFamily("adapos_devices", "Devices that are remembered.", len(pipeline.devices))
        yield CounterMetricFamily(
            "adapos_devices_forgotten", "Devices that made room for others.", pipeline.devices.forgotten
        )
        yield GaugeMetricFamily(
            "adapos_stream_listeners", "Open streams of fixes.", len(pipeline.feed.listeners)
        )

    def _gathering(self) -> Iterator[Metric]:
        gatherer = self._service.gatherer
        yield _counter_by("result", "adapos_reports", "Reports from separate radios.", gatherer.results)
        yield _counter_by(
            "ending", "adapos_gathered_snapshots", "Snapshots made of reports.", gatherer.endings
        )
        yield CounterMetricFamily(
            "adapos_gathered_snapshots_dropped", "Those that were not located.", gatherer.dropped
        )
        yield GaugeMetricFamily(
            "adapos_gathering_snapshots", "Snapshots that wait for reports.", gatherer.open
        )

    def _model(self) -> Iterator[Metric]:
        locator, file = self._service.pipeline.locator, self._service.model_file
        info = GaugeMetricFamily("adapos_model_info", "The model that is served.", labels=["model", "frame"])
        info.add_metric([locator.id, locator.info.frame] if locator else ["none", "none"], 1)
        yield info
        swaps = {"swapped": file.swaps if file else 0, "refused": file.refusals if file else 0}
        yield _counter_by("result", "adapos_model_swaps", "Changes of the model's file.", swaps)
        yield GaugeMetricFamily(
            "adapos_model_file_refused",
            "1 while the model's file cannot be served.",
            bool(file and file.refusal),
        )

    def _recording(self) -> Iterator[Metric]:
        if (recorder := self._service.pipeline.recorder) is None:
            return
        results = {"stored": recorder.stored, "dropped": recorder.dropped}
        yield _counter_by("result", "adapos_recording_snapshots", "Snapshots for the recording.", results)
        yield GaugeMetricFamily("adapos_recording_size_bytes", "The recording's parts.", recorder.size_bytes)
        yield GaugeMetricFamily(
            "adapos_recording_cap_bytes", "The most that they may take.", recorder.cap_bytes
        )
        yield GaugeMetricFamily(
            "adapos_recording_up", "0 at the cap, or while writing fails.", recorder.state == "recording"
        )


def _counter_by(label: str, name: str, meaning: str, counts: dict[str, int]) -> Metric:
    family = CounterMetricFamily(name, meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family


def _histogram(name: str, meaning: str, distribution: Distribution) -> Metric:
    buckets = _buckets(distribution.edges.tolist(), distribution.counts.tolist())
    return HistogramMetricFamily(name, meaning, buckets, distribution.sum)


def _buckets(edges: Sequence[float], counts: Sequence[int]) -> list[tuple[str, int]]:
    return list(zip([*map(str, edges), "+Inf"], accumulate(counts), strict=True))
