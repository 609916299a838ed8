"""Prometheus metrics. Most are read from the service's arrays at a scrape, and cost a request nothing.

Every series exists from the start, and every label comes from the site file or from a fixed list.
"""

from collections.abc import Iterable, Iterator, Sequence
from math import nan

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from adapos.fix import STATUSES
from adapos_service.health import Health
from adapos_service.quality import Distribution
from adapos_service.service import Service

_CODES = (200, 400, 401, 403, 408, 413, 415, 422, 429, 500)
_DURATIONS_S = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class Metrics:
    """A registry for one service, whose requests are counted under the names in `routes`."""

    def __init__(self, service: Service, routes: Iterable[str]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        registry.register(_ServiceCollector(service))
        ProcessCollector(registry=registry)
        requests = Counter(
            "adapos_requests", "Requests for positions, by HTTP status.", ["route", "code"], registry=registry
        )
        duration = Histogram(
            "adapos_request_duration_seconds",
            "From the request's headers to its answer.",
            ["route"],
            buckets=_DURATIONS_S,
            registry=registry,
        )
        self._series = {
            (route, code): (requests.labels(route, code), duration.labels(route))
            for route in routes
            for code in _CODES
        }

    def count(self, route: str, code: int, duration_s: float) -> None:
        requests, duration = self._series[route, code]
        requests.inc()
        duration.observe(duration_s)


class _ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        yield from self._antennas()
        yield from self._fixes()
        yield from self._load()
        yield from self._gathering()
        yield from self._model()
        yield from self._recording()

    def _antennas(self) -> Iterator[Metric]:
        antennas, arrays = self._service.pipeline.health()
        yield from _health(
            "antenna", ["antenna", "array"], [([each.id, each.array], each) for each in antennas]
        )
        yield from _health("array", ["array"], [([each.id], each) for each in arrays])
        for suffix, meaning, values in (
            (
                "disabled",
                "1 while the operator leaves it out.",
                [each.excluded == "disabled" for each in antennas],
            ),
            (
                "inconsistent",
                "1 while it is left out for disagreeing with the others.",
                [each.excluded == "inconsistent" for each in antennas],
            ),
            ("in_model", "0 if the served model does not use it.", [each.in_model for each in antennas]),
        ):
            family = GaugeMetricFamily(f"adapos_antenna_{suffix}", meaning, labels=["antenna", "array"])
            for antenna, value in zip(antennas, values, strict=True):
                family.add_metric([antenna.id, antenna.array], value)
            yield family
        links = CounterMetricFamily(
            "adapos_antenna_links",
            "Snapshots, by what became of this link.",
            labels=["antenna", "array", "outcome"],
        )
        for antenna in antennas:
            for outcome, count in {
                "used": antenna.used,
                "missing": antenna.missing,
                **antenna.rejected,
            }.items():
                links.add_metric([antenna.id, antenna.array, outcome], count)
        yield links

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


def _health(subject: str, labels: list[str], members: Sequence[tuple[list[str], Health]]) -> Iterator[Metric]:
    for suffix, field, unknown, meaning in (
        ("up", "up", nan, "0 during an outage."),
        ("down_since_timestamp_seconds", "down_since_s", 0, "When its outage began; 0 while it is up."),
        ("availability_ratio", "availability", nan, "The share of recent snapshots with a usable link."),
        ("last_seen_timestamp_seconds", "last_seen_s", 0, "When it last gave a usable link; 0 for never."),
        ("level_db", "level_db", nan, "The recent power of its links."),
    ):
        family = GaugeMetricFamily(f"adapos_{subject}_{suffix}", meaning, labels=labels)
        for values, health in members:
            family.add_metric(values, unknown if (value := getattr(health, field)) is None else value)
        yield family


def _counter_by(label: str, name: str, meaning: str, counts: dict[str, int]) -> Metric:
    family = CounterMetricFamily(name, meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family


def _histogram(name: str, meaning: str, distribution: Distribution) -> Metric:
    edges = [*map(str, distribution.edges.tolist()), "+Inf"]
    buckets = list(zip(edges, distribution.counts.cumsum().tolist(), strict=True))
    return HistogramMetricFamily(name, meaning, buckets, distribution.sum)
