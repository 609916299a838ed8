"""The report's pictures. Names from the site file stay out of them, and go into the page as text."""

import base64
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter

from adapos.arrays import Floats
from adapos.scoring import Evaluation
from adapos.site import Site

_INK, _MUTED, _RULE = "#1b2733", "#5d6b7a", "#e3e8ee"
_BLUE, _TEAL, _ORANGE = "#2458b3", "#12968a", "#dd6b20"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "adapos",
    "font.size": 10,
    "font.sans-serif": ["Helvetica Neue", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": _INK,
    "axes.labelcolor": _MUTED,
    "axes.edgecolor": _RULE,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": _RULE,
    "grid.linewidth": 0.6,
    "xtick.color": _RULE,
    "ytick.color": _RULE,
    "xtick.labelcolor": _MUTED,
    "ytick.labelcolor": _MUTED,
    "legend.frameon": False,
    "lines.linewidth": 2,
}
_MOST_DOTS = 20_000
_CORNER_COLOURS = np.array([[[36, 88, 179], [18, 190, 160]], [[214, 48, 122], [250, 190, 30]]]) / 255


def draw_plots(evaluation: Evaluation, site: Site) -> dict[str, str]:
    """The pictures that there is data for, by name, as `data:` addresses."""
    whole = evaluation.whole
    error_label = "error after an affine fit, m" if evaluation.affine else "error, true metres"
    figures: dict[str, Figure] = {}
    with matplotlib.rc_context(_STYLE):
        if len(whole.error_m):
            dots = np.random.default_rng(0).permutation(len(whole.error_m))[:_MOST_DOTS]
            truth_m, predicted = whole.truth_m[dots], whole.predicted[dots]
            estimate_m = whole.fit(predicted) if whole.fit else predicted
            colours = _place_colours(truth_m)
            for name, points_m in (("truth", truth_m), ("estimate", estimate_m)):
                figures[name], axes = _floor_plan(site, np.concatenate([truth_m, estimate_m]))
                _scatter(axes, points_m, colours)
            if whole.fit:
                figures["chart"] = _chart(predicted, colours)
            else:
                figures["misses"] = _misses(site, truth_m, estimate_m, whole.error_m[dots])
            figures["error_map"] = _error_map(site, whole.truth_m, whole.error_m, error_label)
            figures["distributions"] = _distributions(evaluation, error_label)
        if any(row.mean is not None for row in evaluation.by_antennas.values()):
            figures["by_antennas"] = _by_antennas(evaluation, error_label)
        return {name: _address(figure) for name, figure in figures.items()}


def _canvas() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.6, 4.1), layout="compressed")
    return figure, figure.subplots()


def _address(figure: Figure) -> str:
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _place_colours(truth_m: Floats) -> Floats:
    """[points, 3] a blend of four corner colours, so that a colour tells where a point belongs."""
    x, y = ((truth_m - truth_m.min(0)) / np.maximum(np.ptp(truth_m, axis=0), 1e-9)).T
    colours: Floats = np.einsum("ip,jp,ijc->pc", [1 - x, x], [1 - y, y], _CORNER_COLOURS)
    return colours.clip(0, 1)


def _scatter(axes: Axes, points: Floats, colours: Floats) -> None:
    size = np.clip(16_000 / len(points), 2, 24)
    axes.scatter(points[:, 0], points[:, 1], s=size, c=colours, linewidths=0, rasterized=True)


def _floor_plan(site: Site, in_view_m: Floats) -> tuple[Figure, Axes]:
    """Axes to scale that hold the antennas and the points `in_view_m` [points, 2]."""
    figure, axes = _canvas()
    x_m, y_m, _ = site.positions_m.T
    axes.plot(x_m, y_m, "^", color=_INK, markersize=7, zorder=3)
    axes.update_datalim(in_view_m)
    axes.set(xlabel="x, m", ylabel="y, m")
    axes.set_aspect("equal", "datalim")
    return figure, axes


def _chart(predicted: Floats, colours: Floats) -> Figure:
    figure, axes = _canvas()
    _scatter(axes, predicted, colours)
    axes.set(xlabel="x, the model's own units", ylabel="y, the model's own units")
    axes.set_aspect("equal", "datalim")
    return figure


def _misses(site: Site, truth_m: Floats, estimate_m: Floats, error_m: Floats) -> Figure:
    figure, axes = _floor_plan(site, truth_m)
    _scatter(axes, truth_m, np.full((1, 3), 0.85))
    worst = error_m >= np.quantile(error_m, 0.95)
    x_m, y_m = np.stack([truth_m[worst], estimate_m[worst]]).transpose(2, 0, 1)  # each [2 ends, fixes]
    axes.plot(
        x_m, y_m, color=_ORANGE, linewidth=0.9, marker="o", markersize=2.5, markevery=[1], rasterized=True
    )
    return figure


def _error_map(site: Site, truth_m: Floats, error_m: Floats, label: str) -> Figure:
    figure, axes = _floor_plan(site, truth_m)
    size_m = np.maximum(np.ptp(truth_m, axis=0), 1e-3)
    cell_m = size_m.max() / np.clip(np.sqrt(len(truth_m) / 4), 6, 40)
    columns, rows = np.ceil(size_m / cell_m / [1, 3**0.5]).astype(int)  # for regular hexagons
    left, bottom = truth_m.min(0)
    cells = axes.hexbin(
        truth_m[:, 0],
        truth_m[:, 1],
        error_m,
        gridsize=(columns, rows),
        extent=(left, left + columns * cell_m, bottom, bottom + rows * cell_m * 3**0.5),
        cmap="YlOrRd",
        edgecolors="white",
        linewidths=0.4,
        vmin=0,
        vmax=float(np.quantile(error_m, 0.98)),
    )
    bar = figure.colorbar(cells, label=f"mean {label}", extend="max", aspect=30)
    bar.outline.set_visible(False)
    return figure


def _distributions(evaluation: Evaluation, label: str) -> Figure:
    figure, axes = _canvas()
    errors_m = {count: error for count, error in evaluation.errors_by_antennas.items() if len(error)}
    curves = {f"{count} antenna{'s' * (count > 1)}": errors_m[count] for count in _spread(list(errors_m), 6)}
    curves = curves or {"all antennas": evaluation.whole.error_m}
    shares = np.linspace(0, 1, 401)
    shades = matplotlib.colormaps["viridis"](np.linspace(0.1, 0.85, len(curves))[::-1])
    for (name, error_m), shade in zip(curves.items(), shades, strict=True):
        axes.plot(np.quantile(error_m, shares), shares, color=shade, label=name)
    least_m = max(1e-4, min(float(np.quantile(error_m, 0.02)) for error_m in curves.values()))
    most_m = max(10 * least_m, *(float(error_m.max()) for error_m in curves.values()))
    axes.set(xlim=(least_m, most_m), ylim=(0, 1.01), xlabel=label, ylabel="share of fixes within it")
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if most_m < 1e4 * least_m else (1,)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="best")
    return figure


def _spread(counts: list[int], most: int) -> list[int]:
    """A few of the sorted counts, at about even ratios, with the first and the last."""
    if len(counts) <= most:
        return counts
    wanted = np.geomspace(counts[0], counts[-1], most)
    return sorted({min(counts, key=lambda count: abs(count - aim)) for aim in wanted})


def _by_antennas(evaluation: Evaluation, label: str) -> Figure:
    figure, axes = _canvas()
    counts, rows = list(evaluation.by_antennas), evaluation.by_antennas.values()
    for name, values_m, colour, style in (
        ("95th percentile", [row.p95 for row in rows], _ORANGE, "o-"),
        ("median radius95", [row.median_radius95 for row in rows], _MUTED, ":"),
        ("mean", [row.mean for row in rows], _BLUE, "o-"),
        ("median", [row.median for row in rows], _TEAL, "o-"),
    ):
        if any(value is not None for value in values_m):
            axes.plot(counts, np.array(values_m, float), style, color=colour, markersize=4, label=name)
    if counts[-1] > 12:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    ticks = counts if len(counts) <= 12 else _spread(counts, 10)
    axes.set_xticks(ticks, map(str, ticks))
    axes.set(xlabel="antennas", ylabel=label, ylim=(0, None))
    axes.legend()
    return figure
