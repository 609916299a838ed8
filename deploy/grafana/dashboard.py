"""An operator's questions, in order. `python -m deploy.grafana.dashboard` writes dashboard.json from them.

Counters are summed over the replicas before any division, and the antennas' state comes from the rules in
deploy/prometheus/site.yml, so every panel holds for any number of replicas.
"""

from itertools import count
from pathlib import Path

from grafana_foundation_sdk.builders import stat, statetimeline, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard, Row
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync

from deploy.grafana.panels import figure, graph, roll_call, timeline

PATH = Path(__file__).with_name("dashboard.json")

Panels = list[stat.Panel | statetimeline.Panel | timeseries.Panel]

_NOW = "[$__rate_interval]"
_SLOWLY = "[10m]"
_UNITS = "In metres, or in the units of a chart."
_LEFT_OUT = {
    "inconsistent": "adapos_antenna_inconsistent == 1",
    "disabled": "adapos_antenna_disabled == 1",
    "not in the model": 'adapos_antenna_in_model == 0 and on (instance) adapos_model_info{model!="none"}',
}


def _rate(series: str, by: str = "", over: str = _NOW) -> str:
    return f"sum{f' by ({by}) ' if by else ''}(rate({series}{over}))"


def _share(statuses: str, over: str = _NOW) -> str:
    chosen = _rate(f'adapos_snapshots_total{{status=~"{statuses}"}}', over=over)
    return f"{chosen} / ({_rate('adapos_snapshots_total', over=over)} > 0)"


def _quantile(quantile: float, histogram: str, over: str = _NOW) -> str:
    """With no traffic there is no value, where Prometheus would give NaN."""
    return f"histogram_quantile({quantile}, {_rate(f'{histogram}_bucket', 'le', over)}) >= 0"


def _mean(histogram: str, over: str = _NOW) -> str:
    return f"{_rate(f'{histogram}_sum', over=over)} / ({_rate(f'{histogram}_count', over=over)} > 0)"


def _working() -> Panels:
    return [
        figure(
            "Servers up",
            "Replicas that Prometheus can scrape.",
            'sum(up{job="adapos"}) or vector(0)',
            "none",
            {None: "red", 1: "green"},
        ),
        figure(
            "Snapshots a second",
            "Answered, whatever their status.",
            _rate("adapos_snapshots_total"),
            "short",
            {None: "orange", 0.001: "green"},
        ),
        figure(
            "Usable fixes",
            "Snapshots whose status is ok or degraded.",
            _share("ok|degraded"),
            "percentunit",
            {None: "red", 0.9: "orange", 0.98: "green"},
        ),
        figure(
            "Antennas up",
            "Of all in the site file.",
            "avg(antenna:adapos_up:newest)",
            "percentunit",
            {None: "red", 0.5: "orange", 1: "green"},
        ),
        figure("Median 95% radius", _UNITS, _quantile(0.5, "adapos_radius95"), "short", {None: "blue"}),
        figure(
            "Latency, 99th percentile",
            "From a request's headers to its answer.",
            _quantile(0.99, "adapos_request_duration_seconds"),
            "s",
            {None: "green", 0.1: "orange", 0.5: "red"},
        ),
        graph(
            "Snapshots by status",
            "A degraded fix lacks some antennas, and is still good.",
            {"{{status}}": _rate("adapos_snapshots_total", "status")},
            "cps",
            width=16,
            stack={"ok": "green", "degraded": "yellow", "unreliable": "red", "no_fix": "purple"},
        ),
        roll_call(
            "Alerts",
            "docs/runbook.md has an entry for each.",
            {
                "{{alertname}} {{antenna}} {{array}} {{instance}}": (
                    'group by (alertname, antenna, array, instance) (ALERTS{alertstate="firing"})'
                )
            },
            "none",
            width=8,
            names_only=True,
        ),
    ]


def _outages() -> Panels:
    used = _rate('adapos_antenna_links_total{outcome="used"}', "antenna")
    rejected = _rate('adapos_antenna_links_total{outcome!~"used|missing"}', "antenna, outcome")
    return [
        timeline(
            "Arrays",
            "Orange while some of its antennas are down, and red while all are.",
            {"{{array}}": "array:adapos_up:ratio"},
            width=16,
            height=8,
        ),
        roll_call(
            "Down since",
            "The antennas that are down now.",
            {"{{antenna}} ({{array}})": "1000 * antenna:adapos_down_since_timestamp_seconds:max"},
            "dateTimeAsLocalNoDateIfToday",
            width=8,
            names_only=False,
        ),
        timeline(
            "Antennas",
            "Red during an outage. An idle site, or a device out of range, is none.",
            {"{{antenna}} ({{array}})": "antenna:adapos_up:newest"},
            width=16,
            height=13,
        ),
        roll_call(
            "Left out",
            "Antennas whose links are not used, although they are not down.",
            {
                "{{antenna}} ({{array}}) {{why}}": " or ".join(
                    f'label_replace(group by (antenna, array) ({condition}), "why", "{why}", "", "")'
                    for why, condition in _LEFT_OUT.items()
                )
            },
            "none",
            width=8,
            height=13,
            names_only=True,
        ),
        graph(
            "Availability",
            "The share of snapshots in which each antenna was used.",
            {"{{antenna}}": f"{used} / ({_rate('adapos_antenna_links_total', 'antenna')} > 0)"},
            "percentunit",
        ),
        graph(
            "Rejected links",
            "Links that arrived but were left out, and why.",
            {"{{antenna}} {{outcome}}": f"{rejected} > 0", "unknown": _rate("adapos_unknown_links_total")},
            "cps",
        ),
        graph(
            "Signal level",
            "In the radio's own units, from the replicas that hear the antenna.",
            {
                "{{antenna}}": (
                    "avg by (antenna) (adapos_antenna_level_db and ignoring (outcome) "
                    f'rate(adapos_antenna_links_total{{outcome="used"}}{_NOW}) > 0)'
                )
            },
            "dB",
        ),
    ]


def _accuracy() -> Panels:
    return [
        graph(
            "Antennas behind a fix",
            "The radius beside this widens as these fall.",
            {
                "used, mean": _mean("adapos_antennas_used"),
                "up": "sum(antenna:adapos_up:newest)",
                "installed": "count(antenna:adapos_up:newest)",
            },
            "short",
            width=12,
        ),
        graph(
            "95% radius",
            f"The model's own estimate of its error. {_UNITS}",
            {
                "median": _quantile(0.5, "adapos_radius95"),
                "90th percentile": _quantile(0.9, "adapos_radius95"),
            },
            "short",
            width=12,
        ),
    ]


def _load() -> Panels:
    duration = "adapos_request_duration_seconds"
    return [
        graph(
            "Requests by HTTP status",
            "429 is overload.",
            {"{{code}}": f"{_rate('adapos_requests_total', 'code')} > 0"},
            "reqps",
        ),
        graph(
            "Latency",
            "From a request's headers to its answer, refusals included.",
            {"median": _quantile(0.5, duration), "99th percentile": _quantile(0.99, duration)},
            "s",
        ),
        graph(
            "Queue and batches",
            "Batches grow with the load, before the queue does.",
            {"longest queue": "max(adapos_queue_snapshots)", "mean batch": _mean("adapos_batch_snapshots")},
            "short",
        ),
        graph(
            "CPU",
            "A replica can use one core.",
            {"{{instance}}": _rate('process_cpu_seconds_total{job="adapos"}', "instance")},
            "percentunit",
        ),
        graph(
            "Memory", "Resident.", {"{{instance}}": 'process_resident_memory_bytes{job="adapos"}'}, "bytes"
        ),
        graph("Devices", "Those that each replica remembers.", {"{{instance}}": "adapos_devices"}, "short"),
    ]


def _drift() -> Panels:
    return [
        graph(
            "Unreliable fixes",
            "Unlike the training data, over 10 minutes. A lasting rise means that the site has changed.",
            {"unreliable": _share("unreliable", _SLOWLY)},
            "percentunit",
        ),
        graph(
            "95% radius against last week",
            f"The mean over 10 minutes. Wider with as many antennas means drift. {_UNITS}",
            {
                "now": _mean("adapos_radius95", _SLOWLY),
                "a week ago": _mean("adapos_radius95", f"{_SLOWLY} offset 1w"),
            },
            "short",
        ),
        graph(
            "Replicas by model",
            "A swap shows as one line taking over from another.",
            {
                "{{model}}": "count by (model) (adapos_model_info)",
                "refusing the new file": "sum(adapos_model_file_refused)",
            },
            "none",
        ),
    ]


def dashboard_json() -> str:
    """What dashboard.json should hold."""
    dashboard = Dashboard("AdaPos").uid("adapos").time("now-30m", "now").refresh("5s").timezone("browser")
    dashboard.tooltip(DashboardCursorSync.CROSSHAIR)
    ids = count(1)
    for question, panels in {
        "Is positioning working?": _working(),
        "Which antennas and arrays are down, and since when?": _outages(),
        "What does that cost in accuracy?": _accuracy(),
        "How are load and latency?": _load(),
        "Has the site drifted?": _drift(),
    }.items():
        dashboard.with_row(Row(question).id(next(ids)))
        for panel in panels:
            dashboard.with_panel(panel.id(next(ids)))
    return str(JSONEncoder(sort_keys=True, indent=1).encode(dashboard.build())) + "\n"


if __name__ == "__main__":
    PATH.write_text(dashboard_json())
