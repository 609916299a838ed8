"""Which models the paper's experiments need on a site, and each one's preset."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import comb
from typing import Literal

import numpy as np

from adapos.site import Description, Site
from adapos_training.dropout import FixedN, RandomN, Unit
from adapos_training.paper import PAPER, Distances, Siamese, adamw, paper_distances
from adapos_training.preset import Preset
from adapos_training.snapshots import Snapshots
from benchmarks.paper.baselines import OnlyArrays, ZeroedResNet

Model = Literal["AdaPos", "ResNet"]
MODELS: tuple[Model, ...] = ("ResNet", "AdaPos")
_EVERY_COUNT_UP_TO = 8


class Scale(Description):
    """The size of every run. All models take the same steps, on batches of the same size."""

    steps: int
    batch: int
    width: int  # of the transformer, and of the baseline ResNet's stem
    layers: int
    rate: float  # the peak learning rate
    seed: int


@dataclass(frozen=True)
class GridRun:
    """One row of a figure: a model trained under Fixed-N, or under Random-N if `count` is None."""

    model: Model
    unit: Unit
    count: int | None

    @property
    def name(self) -> str:
        return f"{self.model}-{self.count or 'random'}-{self.unit}".lower()


@dataclass(frozen=True)
class SubsetRun:
    """One model of Table I."""

    subset: OnlyArrays
    own_distances: bool

    @property
    def name(self) -> str:
        source = "own" if self.own_distances else "all"
        return "-".join(["subset", source, *map(str, self.subset.arrays)])


Run = GridRun | SubsetRun


def counts(site: Site, unit: Unit) -> list[int]:
    """How many units a figure's rows keep in training, and its columns in evaluation."""
    fewest, total = (1, len(site.array_names)) if unit == "arrays" else (2, len(site.ids))
    if total <= _EVERY_COUNT_UP_TO:
        return list(range(min(fewest, total), total + 1))
    return [count for power in range(total.bit_length()) if fewest <= (count := 2**power) < total] + [total]


def units(site: Site) -> list[Unit]:
    return ["antennas", "arrays"] if 1 < len(site.array_names) < len(site.ids) else ["antennas"]


def grid_runs(site: Site, model: Model, unit: Unit) -> list[GridRun]:
    """The rows of a figure. Keeping all arrays is keeping all antennas, so that model is trained once."""
    fixed = [GridRun(model, unit, count) for count in counts(site, unit)[:-1]]
    return [*fixed, GridRun(model, "antennas", len(site.ids)), GridRun(model, unit, None)]


def subset_runs(site: Site, most: int, own_distances: bool) -> Iterator[SubsetRun]:
    """Every subset of at least two arrays, or a random `most` of each size that has more."""
    total, rng = len(site.array_names), np.random.default_rng(0)
    for size in range(2, total + 1):
        chosen: set[tuple[int, ...]] = set()
        while len(chosen) < min(most, comb(total, size)):
            chosen.add(tuple(sorted(rng.permutation(total)[:size].tolist())))
        yield from (SubsetRun(OnlyArrays(arrays), own_distances) for arrays in sorted(chosen))


class Presets:
    """Makes each run's preset. The runs of one recording share their pseudo-distances, found once."""

    def __init__(self, scale: Scale) -> None:
        self._distances: Distances | None = None
        self._adapos = replace(
            PAPER.resized(width=scale.width, layers=scale.layers),
            objective=Siamese(distances=self._shared_distances),
            optimisers=partial(adamw, rate=scale.rate),
            steps=lambda _: scale.steps,
            minutes=lambda _: np.inf,  # a busy machine must not shorten some runs
            batch=scale.batch,
        )
        self._resnet = replace(self._adapos, name="resnet", network=partial(ZeroedResNet, width=scale.width))

    def of(self, run: Run) -> Preset:
        if isinstance(run, SubsetRun):
            own = Siamese(distances=run.subset.own_distances)
            objective = own if run.own_distances else self._resnet.objective
            return replace(self._resnet, dropout=run.subset, objective=objective)
        dropout = RandomN(run.unit) if run.count is None else FixedN(run.count, run.unit)
        return replace(self._adapos if run.model == "AdaPos" else self._resnet, dropout=dropout)

    def _shared_distances(self, snapshots: Snapshots, rng: np.random.Generator) -> Distances:
        self._distances = self._distances or paper_distances(snapshots, rng)
        return self._distances
