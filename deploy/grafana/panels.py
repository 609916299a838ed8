"""The kinds of panel that the dashboard uses, built with Grafana's SDK. `queries` maps legends to PromQL."""

from collections.abc import Mapping
from typing import TypeVar

from grafana_foundation_sdk.builders import common, prometheus, stat, statetimeline, timeseries
from grafana_foundation_sdk.builders.dashboard import FieldColor, ThresholdsConfig
from grafana_foundation_sdk.models.common import (
    BigValueColorMode,
    BigValueGraphMode,
    BigValueTextMode,
    LegendDisplayMode,
    LegendPlacement,
    StackingMode,
    TooltipDisplayMode,
    VisibilityMode,
    VizOrientation,
)
from grafana_foundation_sdk.models.dashboard import (
    DataSourceRef,
    DynamicConfigValue,
    FieldColorModeId,
    Threshold,
    ThresholdsMode,
)

_PROMETHEUS = DataSourceRef("prometheus", "prometheus")

Queries = Mapping[str, str]
Colours = Mapping[float | None, str]
"""The colour from each value upwards. The first key is None."""
Panel = TypeVar("Panel", stat.Panel, statetimeline.Panel, timeseries.Panel)


def figure(title: str, about: str, query: str, unit: str, colours: Colours) -> stat.Panel:
    """One number as it is now."""
    panel = _now(title, about, {title: query}, unit, colours)
    return panel.span(4).height(4).text_mode(BigValueTextMode.VALUE).no_value("none")


def roll_call(
    title: str, about: str, queries: Queries, unit: str, *, width: int, names_only: bool, height: int = 8
) -> stat.Panel:
    """A red line for each series that exists now, so that an empty panel is good news."""
    panel = (
        _now(title, about, queries, unit, {None: "green", 0: "red"})
        .span(width)
        .height(height)
        .no_value("None")
    )
    text = BigValueTextMode.NAME if names_only else BigValueTextMode.VALUE_AND_NAME
    sizes = common.VizTextDisplayOptions().title_size(14).value_size(14)
    return panel.text_mode(text).text(sizes).orientation(VizOrientation.HORIZONTAL)


def timeline(title: str, about: str, queries: Queries, *, width: int, height: int) -> statetimeline.Panel:
    """A band for each series, whose values run from 0 for down to 1 for up."""
    panel = _describe(statetimeline.Panel(), title, about, queries, "percentunit").span(width).height(height)
    panel.thresholds(_thresholds({None: "red", 0.001: "orange", 1: "green"}))
    panel.color_scheme(FieldColor().mode(FieldColorModeId.THRESHOLDS))
    panel.legend(common.VizLegendOptions().show_legend(False))
    return panel.show_value(VisibilityMode.NEVER).merge_values(True).fill_opacity(80).per_page(32)


def graph(
    title: str,
    about: str,
    queries: Queries,
    unit: str,
    *,
    width: int = 8,
    stack: Mapping[str, str] | None = None,
) -> timeseries.Panel:
    """Lines over time. `stack` piles them up instead, and gives each legend its colour."""
    panel = _describe(timeseries.Panel(), title, about, queries, unit).span(width).height(8)
    legend = common.VizLegendOptions().display_mode(LegendDisplayMode.LIST).placement(LegendPlacement.BOTTOM)
    panel.legend(legend.show_legend(True)).tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI))
    panel.axis_soft_min(0).show_points(VisibilityMode.NEVER).fill_opacity(50 if stack else 8)
    if stack:
        panel.stacking(common.StackingConfig().mode(StackingMode.NORMAL))
        for name, colour in stack.items():
            panel.override_by_name(
                name, [DynamicConfigValue("color", {"mode": "fixed", "fixedColor": colour})]
            )
    return panel


def _now(title: str, about: str, queries: Queries, unit: str, colours: Colours) -> stat.Panel:
    panel = _describe(stat.Panel(), title, about, queries, unit, instant=True).thresholds(
        _thresholds(colours)
    )
    panel.reduce_options(common.ReduceDataOptions().calcs(["last"]))
    return panel.color_mode(BigValueColorMode.BACKGROUND).graph_mode(BigValueGraphMode.NONE)


def _describe(
    panel: Panel, title: str, about: str, queries: Queries, unit: str, instant: bool = False
) -> Panel:
    for number, (legend, query) in enumerate(queries.items()):
        target = prometheus.Dataquery().expr(query).legend_format(legend).ref_id(chr(ord("A") + number))
        panel.with_target(target.instant() if instant else target.range())
    return panel.title(title).description(about).datasource(_PROMETHEUS).unit(unit)


def _thresholds(colours: Colours) -> ThresholdsConfig:
    steps = [Threshold(value, colour) for value, colour in colours.items()]
    return ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps)
