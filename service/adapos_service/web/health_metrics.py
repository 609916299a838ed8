"""The antennas' and arrays' health in Prometheus's text format.

A site of 1,024 antennas has 20,000 of these series. prometheus-client escapes the labels of each one anew,
which would stall positioning for a tenth of a second at every scrape.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from adapos_service.monitoring.health import AntennaHealth, Health

_GAUGES = (  # name, field, value for None, meaning
    ("up", "up", "NaN", "0 during an outage."),
    ("down_since_timestamp_seconds", "down_since_s", "0", "When its outage began; 0 while it is up."),
    ("availability_ratio", "availability", "NaN", "The share of recent snapshots with a usable link."),
    ("last_seen_timestamp_seconds", "last_seen_s", "0", "When it last gave a usable link; 0 for never."),
    ("level_db", "level_db", "NaN", "The recent power of its links."),
)
_EXCLUSIONS = {
    "disabled": "1 while the operator leaves it out.",
    "inconsistent": "1 while it is left out for disagreeing with the others.",
}


def health_metrics(antennas: Sequence[AntennaHealth], arrays: Sequence[Health]) -> bytes:
    """Every `adapos_antenna_*` and `adapos_array_*` series."""
    labels = [f"antenna={_quoted(each.id)},array={_quoted(each.array)}" for each in antennas]
    families = [
        *_health("antenna", labels, antennas),
        *_health("array", [f"array={_quoted(each.id)}" for each in arrays], arrays),
    ]
    for why, meaning in _EXCLUSIONS.items():
        families.append(_gauge(f"antenna_{why}", meaning, labels, [int(a.excluded == why) for a in antennas]))
    in_model = [int(each.in_model) for each in antennas]
    families.append(_gauge("antenna_in_model", "0 if the served model does not use it.", labels, in_model))
    families.append(_header("antenna_links_total", "counter", "Snapshots, by what became of this link."))
    families += [
        f'adapos_antenna_links_total{{{label},outcome="{outcome}"}} {count}\n'
        for label, each in zip(labels, antennas, strict=True)
        for outcome, count in (("used", each.used), ("missing", each.missing), *each.rejected.items())
    ]
    return "".join(families).encode()


def _health(subject: str, labels: Sequence[str], members: Sequence[Health]) -> Iterable[str]:
    for name, field, unknown, meaning in _GAUGES:
        values = [unknown if value is None else float(value) for value in map(attrgetter(field), members)]
        yield _gauge(f"{subject}_{name}", meaning, labels, values)


def _gauge(name: str, meaning: str, labels: Sequence[str], values: Sequence[object]) -> str:
    lines = [f"adapos_{name}{{{label}}} {value}\n" for label, value in zip(labels, values, strict=True)]
    return _header(name, "gauge", meaning) + "".join(lines)


def _header(name: str, kind: str, meaning: str) -> str:
    return f"# HELP adapos_{name} {meaning}\n# TYPE adapos_{name} {kind}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"") + '"'
