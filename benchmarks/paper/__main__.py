"""The command that runs the paper's experiments."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from tqdm import tqdm
from typer import Option

from benchmarks.charting_data import Folder, load, run_command
from benchmarks.paper.figures import UNIT, grids, subset_table
from benchmarks.paper.plan import MODELS, Presets, Run, Scale, grid_runs, subset_runs, units
from benchmarks.paper.results import Results, measure


class SubsetDistances(StrEnum):
    all = "all"
    own = "own"
    both = "both"


def experiments(
    data: Folder,
    out: Annotated[Path, Option(help="The folder for results.json, tables.md and the heat maps.")],
    steps: Annotated[int, Option(min=1, help="For each model.")] = 2000,
    batch: Annotated[int, Option(min=2)] = 64,
    width: Annotated[int, Option(min=8, help="Of the transformer (paper: 256) and the ResNet's stem.")] = 64,
    layers: Annotated[int, Option(min=1, help="Of the transformer (paper: 3).")] = 2,
    rate: Annotated[float, Option(min=0, help="The peak learning rate.")] = 2e-3,
    seed: Annotated[int, Option(min=0)] = 0,
    most_subsets: Annotated[int, Option(min=0, help="Table I's models of each size; 0 leaves it out.")] = 20,
    subset_distances: Annotated[
        SubsetDistances, Option(help="Which antennas a subset model's pseudo-distances come from.")
    ] = SubsetDistances.all,
) -> None:
    """Run Table I and Figures 2 to 6 of the AdaPos paper. If interrupted, the same command resumes."""
    train, test = load(data)
    site, scale = (
        train.site,
        Scale(steps=steps, batch=batch, width=width, layers=layers, rate=rate, seed=seed),
    )
    presets = Presets(scale)
    path = out / "results.json"
    results = Results.open(path, scale, train, test)

    sources = [False, True] if subset_distances == "both" else [subset_distances == "own"]
    tables = [list(subset_runs(site, most_subsets, own)) for own in sources]
    runs: list[Run] = [
        run for unit in units(site) for model in MODELS for run in grid_runs(site, model, unit)
    ]
    runs = list(dict.fromkeys(runs + [run for table in tables for run in table]))
    for run in tqdm([run for run in runs if run.name not in results.runs], unit="model", disable=None):
        checkpoint = out / f"{run.name}.checkpoint"
        results.runs[run.name] = measure(run, presets.of(run), train, test, seed, checkpoint)
        results.save(path)
        checkpoint.unlink()

    figures = grids(site, results)
    for grid in figures:
        grid.draw(out / f"figure{grid.number}.png")
    minutes = sum(results.runs[run.name].cpu_s for run in runs) / 60
    parts = [f"{UNIT}.\n{len(runs)} models at {scale} took {minutes:.1f} CPU minutes."]
    parts += [subset_table(site, table, results) for table in tables if table]
    text = "\n\n".join(parts + [grid.markdown() for grid in figures])
    (out / "tables.md").write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    run_command(experiments)
