"""An evaluation as text for a terminal."""

from collections.abc import Mapping
from typing import Any

from adapos.scoring import Evaluation, Figures
from adapos.site import Site

_METRES, _SHARE = "{:.3f}", "{:.1%}"
_COLUMNS = {
    "mean": _METRES,
    "median": _METRES,
    "rms": _METRES,
    "p95": _METRES,
    "within_radius95": _SHARE,
    "median_radius95": _METRES,
    "unreliable": _SHARE,
    "no_fix": _SHARE,
}


def tables(evaluation: Evaluation, site: Site, facts: Mapping[str, str]) -> str:
    """What was scored, what the errors are in, and a table for each kind of subset."""
    groups: dict[str, Mapping[Any, Figures]] = {
        "links": {"all": evaluation.whole.figures},
        "antennas": evaluation.by_antennas,
        "arrays": evaluation.by_arrays if len(site.array_names) < len(site.ids) else {},
        "down": evaluation.array_down,
    }
    width = max(len(_label(key)) for heading, rows in groups.items() for key in (heading, *rows))
    lines = [f"{name}: {fact}" for name, fact in facts.items()]
    lines.append(f"Errors and radii are in {evaluation.unit}.")
    for heading, rows in groups.items():
        if rows:
            lines += ["", _line(heading.ljust(width), list(_COLUMNS))]
            lines += [_line(_label(key).ljust(width), _cells(row)) for key, row in rows.items()]
    if chart := evaluation.chart:
        lines += [
            "",
            f"With all links and no fit: continuity {chart.continuity:.4f}, trustworthiness "
            f"{chart.trustworthiness:.4f}, Kruskal stress {chart.kruskal_stress:.4f}",
        ]
    return "\n".join(lines)


def _label(key: object) -> str:
    return str(key) if str(key).isprintable() else repr(key)


def _cells(row: Figures) -> list[str]:
    return [
        "-" if (value := getattr(row, key)) is None else form.format(value) for key, form in _COLUMNS.items()
    ]


def _line(label: str, cells: list[str]) -> str:
    return "  ".join(
        [label, *(cell.rjust(max(7, len(key))) for key, cell in zip(_COLUMNS, cells, strict=True))]
    )
