"""Table I and Figures 2 to 6, as Markdown tables and heat maps."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from adapos.arrays import Floats
from adapos.site import Site
from adapos_training.dropout import Unit
from benchmarks.paper.plan import MODELS, Model, SubsetRun, counts, grid_runs, units
from benchmarks.paper.results import Results

UNIT = "Mean error in metres after an affine fit to the true positions"


@dataclass(frozen=True)
class Grid:
    """One figure: the error for each count kept in training and each count kept in evaluation."""

    number: int  # in the paper
    trained: Unit
    evaluated: Unit
    rows: list[str]
    columns: list[int]
    errors: dict[Model, Floats]  # [rows, columns]

    @property
    def title(self) -> str:
        return f"Figure {self.number}: {self.trained} dropped in training, {self.evaluated} in evaluation"

    def markdown(self) -> str:
        header = [f"{self.trained.capitalize()} in training", *(f"n_e = {count}" for count in self.columns)]
        cells = [
            [f"{model}, {row}", *(f"{error:.2f}" for error in errors)]
            for model in MODELS
            for row, errors in zip(self.rows, self.errors[model], strict=True)
        ]
        return f"## {self.title}\n\n{_table(header, cells)}"

    def draw(self, path: Path) -> None:
        """Both models side by side, on one colour scale."""
        figure = Figure((2.2 + 1.3 * len(self.columns), 1.5 + 0.4 * len(self.rows)), layout="constrained")
        both = np.stack(list(self.errors.values()))
        shade = LogNorm(float(np.nanmin(both)), float(np.nanmax(both)))
        panels = figure.subplots(1, len(MODELS), sharey=True)
        for panel, model in zip(panels, MODELS, strict=True):
            panel.imshow(self.errors[model], cmap="YlGnBu", norm=shade, aspect="auto")
            for (row, column), error in np.ndenumerate(self.errors[model]):
                ink = "white" if shade(float(error)) > 0.55 else "black"
                panel.text(column, row, f"{error:.2f}", ha="center", va="center", color=ink)
            panel.set(title=model, xlabel=f"{self.evaluated} in evaluation")
            panel.set_xticks(range(len(self.columns)), map(str, self.columns))
            panel.set_yticks(range(len(self.rows)), self.rows)
        panels[0].set_ylabel(f"{self.trained} in training")
        figure.suptitle(f"{self.title}\n{UNIT}", fontsize=10)
        figure.savefig(path, dpi=100)


def grids(site: Site, results: Results) -> list[Grid]:
    """Figure 2 for a site of single antennas, and Figures 3 to 6 for one with arrays."""
    layouts: dict[int, tuple[Unit, Unit]] = {
        2 if len(site.array_names) == len(site.ids) else 3: ("antennas", "antennas"),
        4: ("arrays", "antennas"),
        5: ("arrays", "arrays"),
        6: ("antennas", "arrays"),
    }
    return [
        _grid(site, results, number, *layout)
        for number, layout in layouts.items()
        if set(layout) <= set(units(site))
    ]


def subset_table(site: Site, runs: Sequence[SubsetRun], results: Results) -> str:
    by_size: dict[int, list[float | None]] = defaultdict(list)
    for run in runs:
        for size, error in results.runs[run.name].errors["arrays"].items():
            by_size[size].append(error)
    errors = [np.array(found, float) for found in by_size.values()]
    header = ["Antennas" if len(site.array_names) == len(site.ids) else "Arrays", *map(str, by_size)]
    cells = [
        ["Models", *(str(len(found)) for found in errors)],
        ["Mean", *(f"{found.mean():.2f}" for found in errors)],
        ["Best to worst", *(f"{found.min():.2f} to {found.max():.2f}" for found in errors)],
    ]
    source = "its own" if runs[0].own_distances else "all"
    title = f"Table I: one ResNet for each subset, with distances from {source} antennas"
    return f"## {title}\n\n{_table(header, cells)}"


def _grid(site: Site, results: Results, number: int, trained: Unit, evaluated: Unit) -> Grid:
    columns = counts(site, evaluated)

    def errors(model: Model) -> Floats:
        found = [results.runs[run.name].errors[evaluated] for run in grid_runs(site, model, trained)]
        return np.array([[row[count] for count in columns] for row in found], float)

    rows = [*map(str, counts(site, trained)), "random"]
    return Grid(number, trained, evaluated, rows, columns, {model: errors(model) for model in MODELS})


def _table(header: Sequence[str], cells: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))
